/* Serves one client. /report is always slow, and any other request only when it says so. */
#include "program.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/uio.h>

FRAME static void render_report(void)
{
	usleep(60000);
}

FRAME static void stall(void)
{
	usleep(30000);
}

/* Takes turns among the ways of reading. */
static ssize_t read_request(int client, char *text, size_t size)
{
	static unsigned turn;
	struct iovec part = { text, size };
	switch (turn++ % 4) {
	case 0:
		return read(client, text, size);
	case 1:
		return recv(client, text, size, 0);
	case 2:
		return readv(client, &part, 1);
	default:
		return recvmsg(client, &(struct msghdr){ .msg_iov = &part, .msg_iovlen = 1 }, 0);
	}
}

int main(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	require(!bind(listener, (void *)&address, sizeof address) && !listen(listener, 1) &&
	                !getsockname(listener, (void *)&address, &(socklen_t){ sizeof address }),
	        "listen");
	printf("%d\n", ntohs(address.sin_port));
	fflush(stdout);
	int client = accept(listener, NULL, NULL);
	char text[4096];
	for (ssize_t size; (size = read_request(client, text, sizeof text - 1)) > 0;) {
		text[size] = 0;
		if (strstr(text, "/report"))
			render_report();
		if (strstr(text, "stall"))
			stall();
		require(write(client, "ok", 2) == 2, "write");
	}
}
