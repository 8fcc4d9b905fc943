// Workloads for overhead.py. "Work" sorts and counts words, and prints the seconds that took once it was warm.
// "Work PORT" answers redis-benchmark with a thread for each client, as nil_server.c does.
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.TreeMap;

public class Work {
    static volatile int sink;

    static void count(int rounds) {
        for (int round = 0; round < rounds; round++) {
            var counts = new TreeMap<String, Integer>();
            for (int i = 0; i < 10_000; i++) counts.merge("word" + i * 7919 % 2003, 1, Integer::sum);
            sink = counts.size();
        }
    }

    static void answer(Socket client) {
        byte[] request = new byte[4096], nil = "$-1\r\n".getBytes();
        try (client) {
            client.setTcpNoDelay(true);
            for (int size; (size = client.getInputStream().read(request)) > 0;) {
                for (int i = 0; i < size; i++)
                    if (request[i] == '*') client.getOutputStream().write(nil);
            }
        } catch (IOException e) {
            return;
        }
    }

    public static void main(String[] arguments) throws IOException {
        if (arguments.length == 0) {
            count(150);
            long start = System.nanoTime();
            count(300);
            System.out.println((System.nanoTime() - start) / 1e9);
            return;
        }
        var server = new ServerSocket(Integer.parseInt(arguments[0]), 128, InetAddress.getLoopbackAddress());
        while (true) {
            Socket client = server.accept();
            new Thread(() -> answer(client)).start();
        }
    }
}
