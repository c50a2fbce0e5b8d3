#!/usr/bin/env python3
"""Runs an MPI job across hosts made of network namespaces, and counts the bytes between them.

    tests/network/hosts.py --hosts 2 --ranks-per-host 2 -- build/bin/starmeans fit ...

Each host has its own name and one link to a switch, which carries MPI's messages over TCP and
nothing else. The hosts share the files and the cores. The namespaces are private to one run and
vanish with it. The exit status is mpirun's, or 77 where namespaces cannot be made, as without root.
"""

import argparse
import collections
import fcntl
import json
import os
import select
import shutil
import signal
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

SKIPPED = 77
ISOLATE = ["unshare", "--net", "--mount"]
NAMESPACES = Path("/run/netns")
CONTROL_NET = "10.1.0"  # mpirun and its daemons
LINK_NET = "10.2.0"  # the ranks
MTU = 65000
TUNSETIFF = 0x400454CA
TUN_WITHOUT_HEADER = 0x1001

# mpirun calls this as it would call ssh: with a host's address, then a shell command.
REMOTE_SHELL = """#!/bin/sh
name=host${1##*.}
shift
exec ip netns exec "$name" unshare --uts sh -c "hostname $name; $*"
"""


def ip(words: str) -> str:
    return subprocess.run(
        ["ip", *words.split()], check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def plug(host: int, device: str, switch: str) -> None:
    port = f"{switch}{host}"
    ip(f"link add name {port} mtu {MTU} type veth peer name {device} mtu {MTU} netns host{host}")
    ip(f"link set dev {port} master {switch} addrgenmode none up")


def open_tunnel(host: int, device: str) -> int:
    tunnel = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tunnel, TUNSETIFF, struct.pack("16sH22x", device.encode(), TUN_WITHOUT_HEADER))
    ip(f"link set dev {device} mtu {MTU} txqueuelen 10000 netns host{host}")
    return tunnel


def relay(tunnels: dict[int, int], delay: float) -> None:
    """A switch that holds each packet for `delay` seconds. Not every kernel has netem."""
    os.nice(-20)  # The ranks poll, and would otherwise add to the delay.
    held: collections.deque[tuple[float, bytes]] = collections.deque()
    while True:
        wait = max(held[0][0] - time.monotonic(), 0) if held else None
        for tunnel in select.select(list(tunnels.values()), [], [], wait)[0]:
            held.append((time.monotonic() + delay, os.read(tunnel, MTU)))
        while held and held[0][0] <= time.monotonic():
            packet = held.popleft()[1]
            is_ipv4, destination = packet[0] >> 4 == 4, packet[19]
            if is_ipv4 and destination in tunnels:
                os.write(tunnels[destination], packet)


def make_hosts(hosts: range, delay: float) -> dict[int, int]:
    """Returns the hosts' tunnels, if the links are delayed."""
    NAMESPACES.mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "hosts", NAMESPACES], check=True)
    ip("link set dev lo up")
    for switch in ("control", "switch"):
        ip(f"link add name {switch} type bridge")
        ip(f"link set dev {switch} addrgenmode none up")
    ip(f"address add {CONTROL_NET}.254/24 dev control")
    tunnels = {}
    for host in hosts:
        ip(f"netns add host{host}")
        ip(f"-n host{host} link set dev lo up")
        plug(host, "eth0", "control")
        if delay > 0:
            tunnels[host] = open_tunnel(host, "eth1")
        else:
            plug(host, "eth1", "switch")
            # TCP would take a busy receiver for a loss, and send counted bytes twice. Where
            # /proc/sys is read-only, the counts are only noisier.
            no_probes = "echo 0 >/proc/sys/net/ipv4/tcp_early_retrans"
            subprocess.run(
                ["ip", "netns", "exec", f"host{host}", "sh", "-c", no_probes], check=False
            )
        for device, net in (("eth0", CONTROL_NET), ("eth1", LINK_NET)):
            ip(f"-n host{host} address add {net}.{host}/24 dev {device}")
            ip(f"-n host{host} link set dev {device} addrgenmode none up")
    return tunnels


def start_mpirun(hosts: range, ranks_per_host: int, words: list[str]) -> subprocess.Popen[bytes]:
    remote_shell = NAMESPACES / "remote" / "shell"
    remote_shell.parent.mkdir()
    remote_shell.write_text(REMOTE_SHELL)
    remote_shell.chmod(0o755)
    settings = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_plm_rsh_agent": str(remote_shell),
        "OMPI_MCA_plm_rsh_no_tree_spawn": "1",
        "OMPI_MCA_oob_tcp_if_include": f"{CONTROL_NET}.0/24",
        "OMPI_MCA_btl_tcp_if_include": f"{LINK_NET}.0/24",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader,tcp",
        # Each host takes all cores for its own.
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_rtc": "^hwloc",
        "STARPU_WORKERS_NOBIND": "1",
    }
    slots = ",".join(f"{CONTROL_NET}.{host}:{ranks_per_host}" for host in hosts)
    ranks = str(len(hosts) * ranks_per_host)
    command = ["mpirun", "--host", slots, "-np", ranks, "--bind-to", "none", *words]
    return subprocess.Popen(command, env=settings | dict(os.environ))


def count_sent(host: int) -> dict[str, int]:
    sent = json.loads(ip(f"-n host{host} -json -stats link show dev eth1"))[0]["stats64"]["tx"]
    return {"bytes": sent["bytes"], "packets": sent["packets"]}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--hosts", type=int, default=2)
    parser.add_argument("--ranks-per-host", type=int, default=1)
    parser.add_argument("--delay-ms", type=float, default=0, help="from any host to any other")
    parser.add_argument("--counts", type=Path, help="a JSON file for what each host sent")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("words", nargs="+", help="further options of mpirun, then the program")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    if not options.isolated:
        if shutil.which("ip") is None or subprocess.run([*ISOLATE, "true"], check=False).returncode:
            print("hosts.py: network namespaces need root and iproute2", file=sys.stderr)
            return SKIPPED
        os.execvp(ISOLATE[0], [*ISOLATE, sys.executable, __file__, "--isolated", *sys.argv[1:]])

    hosts = range(1, options.hosts + 1)
    delay = options.delay_ms / 1000
    tunnels = make_hosts(hosts, delay)
    mpirun = start_mpirun(hosts, options.ranks_per_host, options.words)
    threading.Thread(target=relay, args=(tunnels, delay), daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: mpirun.terminate())
    status = mpirun.wait()

    counts = [count_sent(host) for host in hosts]
    for host, sent in zip(hosts, counts, strict=True):
        line = f"host{host} sent {sent['bytes']} bytes in {sent['packets']} packets, with headers"
        print(line, file=sys.stderr)
    if options.counts:
        options.counts.write_text(json.dumps(counts))
    return status


if __name__ == "__main__":
    sys.exit(main())
