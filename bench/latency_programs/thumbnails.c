/* Encodes, decodes and scales pictures with the stb libraries, which do all the work. */
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#endif
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>
#include <stdlib.h>

enum {
	SIDE = 400,
	SMALL_SIDE = 256,
	CHANNELS = 3,
};

int main(void)
{
	static unsigned char picture[SIDE * SIDE * CHANNELS], small[SMALL_SIDE * SMALL_SIDE * CHANNELS];
	for (int round = 0; round < 15; round++) {
		for (size_t i = 0; i < sizeof picture; i++)
			picture[i] = i % (SIDE * CHANNELS) / 7 + i / 3000 * round + lrand48() % 16;
		int width, height, channels;
		stbi_write_jpg("picture.jpg", SIDE, SIDE, CHANNELS, picture, 90);
		unsigned char *decoded = stbi_load("picture.jpg", &width, &height, &channels, CHANNELS);
		if (!decoded)
			return 1;
		stbir_resize_uint8(decoded, width, height, 0, small, SMALL_SIDE, SMALL_SIDE, 0, CHANNELS);
		stbi_write_png("small.png", SMALL_SIDE, SMALL_SIDE, CHANNELS, small, 0);
		stbi_image_free(decoded);
		stbi_image_free(stbi_load("small.png", &width, &height, &channels, CHANNELS));
	}
}
