"""capture.py FILE COMMAND...: records loopback while COMMAND runs. Run it inside `unshare -n`."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

LAST_PACKET = b"the end of the capture"


def wait_until_written(capture):
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 0))
        own.sendto(LAST_PACKET, own.getsockname())
    deadline = time.monotonic() + 20
    while LAST_PACKET not in capture.read_bytes():
        if time.monotonic() > deadline:
            sys.exit("tcpdump did not write the last packet")
        time.sleep(0.05)


def main(capture, *command):
    if Path("/proc/self/ns/net").samefile(f"/proc/{os.getppid()}/ns/net"):
        sys.exit("this is not a network namespace of its own")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    words = ["tcpdump", "-i", "lo", "-n", "-Z", "root", "-B", "65536", "-U", "-w", "-"]
    with Path(capture).open("wb") as file:
        tcpdump = subprocess.Popen(words, stdout=file, stderr=subprocess.PIPE, text=True)
    try:
        said = ""
        while "listening on" not in said:
            line = tcpdump.stderr.readline()
            if not line:
                sys.exit(f"tcpdump did not start: {said}")
            said += line
        status = subprocess.call(command)
        wait_until_written(Path(capture))
    finally:
        tcpdump.terminate()
        summary = tcpdump.communicate()[1]
    if "\n0 packets dropped by kernel" not in summary:
        sys.exit(f"the capture is incomplete: {summary}")
    sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
