#!/usr/bin/python3
"""Sends ten readings to a ZeroMQ spout: send.py tcp://127.0.0.1:5555"""
import sys, time, msgpack, zmq

with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
    socket.connect(sys.argv[1])
    for n in range(10):
        reading = {"device": "pump-1", "ts": time.time(), "celsius": 20 + n / 2}
        socket.send(msgpack.packb(reading))
        time.sleep(0.1)
