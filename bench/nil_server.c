/* Usage: nil_server PORT. Answers redis-benchmark with a thread for each client: the native twin of Work.java. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *answer(void *data)
{
	static const char nil[] = "$-1\r\n";
	int client = (int)(intptr_t)data;
	char request[4096];
	setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	for (ssize_t size; (size = read(client, request, sizeof request)) > 0;)
		for (ssize_t i = 0; i < size; i++)
			if (request[i] == '*')
				send(client, nil, strlen(nil), MSG_NOSIGNAL);
	close(client);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	struct sockaddr_in address = { .sin_family = AF_INET,
		                       .sin_port = htons(strtol(argv[1], NULL, 10)),
		                       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int server = socket(AF_INET, SOCK_STREAM, 0);
	if (server < 0 || setsockopt(server, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(server, (struct sockaddr *)&address, sizeof address) || listen(server, 128))
		return 1;
	for (pthread_t thread;;)
		if (pthread_create(&thread, NULL, answer, (void *)(intptr_t)accept(server, NULL, NULL)) == 0)
			pthread_detach(thread);
}
