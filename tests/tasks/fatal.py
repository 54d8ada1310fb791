"""Executors to run in a process that gets killed. Each prints the instructions that it is given."""

import os
import signal
import socket
import sys
import threading

from tests.tasks.robot import HttpRobot


def hang(instruction):
    print(instruction.attempt, instruction.id, flush=True)
    threading.Event().wait()


def die(instruction):
    print(instruction.attempt, instruction.id, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def serve(descriptor, behaviour):
    """Serve HTTP on an inherited socket, so that the port outlives the process."""

    def behave(instruction):
        print(instruction["attempt"], instruction["id"], flush=True)
        if behaviour == "die":
            os.kill(os.getpid(), signal.SIGKILL)

    with HttpRobot(behave).serving(socket.socket(fileno=int(descriptor))):
        threading.Event().wait()


if __name__ == "__main__":
    serve(*sys.argv[1:])
