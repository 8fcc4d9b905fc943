"""Usage: scenes.py SCENE. Each scene does one thing that a profiler of Python must get right."""

import asyncio
import gc
import json
import os
import queue
import subprocess
import sys
import threading
import time
import zlib

TRUTH = {}


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(5000):
            pass


def timed(function, clock):
    start = clock()
    function()
    TRUTH[function.__name__] = TRUTH.get(function.__name__, 0) + clock() - start


def in_threads(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def plain():
    compute(0.25)  # the line of plain


class Größe:
    def __init__(self):
        sorted([1], key=self.比较)

    def 比较(self, _):
        return next(generate())


def generate():
    yield compute(0.25)


def through_c():
    Größe()


def nap():
    time.sleep(0.1)  # the line of nap


def read_late():
    subprocess.run(["sleep", "0.1"])


def functions():
    for function in (plain, through_c):
        timed(function, time.thread_time_ns)
    for function in (nap, read_late):
        timed(function, time.monotonic_ns)


def hog():
    compute(0.5)


def victim():
    for _ in range(60):
        time.sleep(0.001)


def gil():
    in_threads(hog, victim)


LEDGER = threading.Lock()


def update():
    for _ in range(15):
        with LEDGER:
            time.sleep(0.005)
        time.sleep(0.001)


def locks():
    work = queue.Queue()
    idler = threading.Thread(target=work.get)
    idler.start()
    in_threads(update, update, update)
    work.put(None)
    idler.join()


def collect():
    kept = [[number] for number in range(100_000)]
    end = time.thread_time() + 0.4
    while kept and time.thread_time() < end:
        gc.collect()


def load():
    with open("heavy.py", "w") as module:
        module.write("".join(f"def f{number}(x): return x + {number}\n" for number in range(3000)))
    sys.path.insert(0, "")
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        __import__("heavy")
        del sys.modules["heavy"]


async def blocking_handler():
    time.sleep(0.03)


async def serve():
    for _ in range(10):
        await asyncio.gather(blocking_handler(), asyncio.sleep(0.001))


def coroutines():
    asyncio.run(serve())


def even():
    compute(0.001)


def odd():
    compute(0.001)


def churn():
    """Each function is freed before the next is made, at the same addresses. Its callee gives its name away."""
    for number in range(1000, 1400):
        names = {"callee": odd if number % 2 else even}
        exec(compile(f"def made_{number}(): callee()", f"<made {number}>", "exec"), names)
        names.pop(f"made_{number}")()


def dive(depth, through_native_code):
    if not depth:
        compute(0.1)
    elif through_native_code:
        list(map(dive, [depth - 1], [True]))
    else:
        dive(depth - 1, False)


def deep():
    dive(900, False)


def deep_through_c():
    dive(100, True)


def bottomless():
    dive(5000, False)


def recursion():
    sys.setrecursionlimit(10_000)
    deep()
    deep_through_c()
    bottomless()


def worker():
    compute(0.05)
    os._exit(0)


def brief():
    for _ in range(4):
        os.waitpid(os.fork() or worker(), 0)
    for _ in range(4):
        script = "import time\ndef short():\n while time.thread_time() < 0.05: pass\nshort()"
        subprocess.run([sys.executable, "-S", "-c", script])


def sleeper():
    time.sleep(1000)


def squeeze():
    data = os.urandom(100_000)
    print("ready", flush=True)
    while True:
        zlib.compress(data)


def forever():
    in_threads(sleeper, squeeze)


globals()[sys.argv[1]]()
print(json.dumps(TRUTH))
