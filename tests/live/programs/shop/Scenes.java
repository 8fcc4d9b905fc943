// Usage: shop.Scenes SCENE. Each scene prints what it measured of itself.
package shop;

import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.locks.ReentrantLock;

public class Scenes {
    static final long MS = 1_000_000;
    static final ReentrantLock lock = new ReentrantLock();
    static volatile long sink;
    static volatile boolean done;

    static long mix(long value, int rounds) {
        for (int i = 0; i < rounds; i++) value = value * 31 + (value >>> 7) + i; // the hot line
        return value;
    }

    static void spin(long ns) {
        for (long end = System.nanoTime() + ns; System.nanoTime() < end;) sink = mix(sink, 2000);
    }

    static void heavy() {
        spin(30 * MS);
    }

    static void light() {
        spin(15 * MS);
    }

    static void nap() throws InterruptedException {
        Thread.sleep(15); // the sleeping line
    }

    static void timed() throws Exception {
        long heavy = 0, light = 0, nap = 0;
        for (int i = 0; i < 25; i++) {
            long start = System.nanoTime();
            heavy();
            long second = System.nanoTime();
            light();
            long third = System.nanoTime();
            nap();
            nap += System.nanoTime() - third;
            light += third - second;
            heavy += second - start;
        }
        System.out.printf("{\"heavy\": %d, \"light\": %d, \"nap\": %d}%n", heavy, light, nap);
    }

    static int descend(int depth) {
        if (depth > 0) return descend(depth - 1) + 1;
        spin(20 * MS);
        return 0;
    }

    static void shallow() {
        for (int i = 0; i < 15; i++) descend(500);
    }

    static void bottomless() {
        for (int i = 0; i < 10; i++) descend(6000);
    }

    static synchronized void readUnderMonitor() {
        sink++;
    }

    static synchronized void rebuildUnderMonitor() {
        spin(40 * MS);
    }

    static void readUnderLock() {
        lock.lock();
        sink++;
        lock.unlock();
    }

    static void rebuildUnderLock() {
        lock.lock();
        spin(40 * MS);
        lock.unlock();
    }

    // Each reader also waits for work, on the same futex as for the lock.
    static void contend(Runnable read, Runnable rebuild) throws Exception {
        var work = new ArrayBlockingQueue<Runnable>(1000);
        for (int i = 0; i < 3; i++) {
            var reader = new Thread(() -> {
                try {
                    while (true) work.take().run();
                } catch (InterruptedException e) {
                    return;
                }
            }, "reader");
            reader.setDaemon(true);
            reader.start();
        }
        var client = new Thread(() -> {
            while (!done && work.offer(read)) java.util.concurrent.locks.LockSupport.parkNanos(2 * MS);
        }, "client");
        client.start();
        for (int i = 0; i < 20; i++) {
            rebuild.run();
            Thread.sleep(10);
        }
        done = true;
    }

    static Object[] kept;

    static void hoard() {
        kept = new Object[400_000];
        for (long end = System.nanoTime() + 1000 * MS, i = 0; System.nanoTime() < end;)
            for (int j = 0; j < 1000; j++) kept[(int) (i++ * 7919 % kept.length)] = new long[6];
    }

    // Each copy is loaded with the digit changed, so it has names of its own and an identical shape.
    public static class Tenant0 implements Runnable {
        public void run() {
            for (long end = System.nanoTime() + 25 * MS; System.nanoTime() < end;) work0();
        }

        void work0() {
            long value = sink;
            for (int i = 0; i < 500; i++) value = value * 31 + i;
            sink = value;
        }

        public static volatile long sink;
    }

    static class Loader extends ClassLoader {
        Runnable load(String code, int digit) throws Exception {
            byte[] bytes = code.replace("Tenant0", "Tenant" + digit).replace("work0", "work" + digit)
                    .getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void host0(Runnable tenant) { tenant.run(); }
    static void host1(Runnable tenant) { tenant.run(); }
    static void host2(Runnable tenant) { tenant.run(); }

    static void churn() throws Exception {
        byte[] bytes = Scenes.class.getResourceAsStream("Scenes$Tenant0.class").readAllBytes();
        String code = new String(bytes, StandardCharsets.ISO_8859_1);
        for (int i = 0; i < 60; i++) {
            if (i % 3 == 0) host0(new Loader().load(code, 0));
            if (i % 3 == 1) host1(new Loader().load(code, 1));
            if (i % 3 == 2) host2(new Loader().load(code, 2));
            System.gc();
        }
        System.out.printf("{\"unloaded\": %d}%n", ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "timed" -> timed();
            case "deep" -> { shallow(); bottomless(); }
            case "monitor" -> contend(Scenes::readUnderMonitor, Scenes::rebuildUnderMonitor);
            case "lock" -> contend(Scenes::readUnderLock, Scenes::rebuildUnderLock);
            case "garbage" -> hoard();
            case "churn" -> churn();
            case "brief" -> light();
            case "serve" -> {
                System.out.println("ready");
                while (true) { light(); nap(); }
            }
            case "idle" -> {
                System.out.println("ready");
                Thread.sleep(100_000);
            }
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }
}
