#pragma once

/* Tells this processor's design from others, even where a hypervisor gives many one name: "AuthenticAMD-00a00f11". */
char *cpu_model_key(void);
