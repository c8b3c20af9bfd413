#!/usr/bin/env python3
"""A stand-in for InfluxDB 2's write API, on loopback: mock.py PORT [CERTIFICATE KEY].

It prints "ready", then "POST PATH AUTHORIZATION" for each request and "kept LINE" for each point
that it takes for the first time. The bucket's name says how it answers:

  plant       204; but 400 with nothing kept if a line has "garbled", and 422 with the others kept
              if one has "conflict"
  small       413 for more than 200 bytes, and otherwise as for plant
  busy        429, 503, 500 and a dropped connection, and then as for plant
  silent      never
  series      422, because of a limit on series
  a number    that status, with a body that repeats the Authorization header
"""

import http.server
import json
import ssl
import sys
import threading
import urllib.parse

kept = set()
busy_answers = [429, 503, 500, None]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, status, code=None, message=None):
        body = json.dumps({"code": code, "message": message}).encode() if code else b""
        self.send_response(status)
        if status // 100 == 3:
            self.send_header("Location", "/api/v2/write?bucket=plant")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def write_points(self, lines):
        garbled = [line for line in lines if "garbled" in line]
        if garbled:
            return self.answer(400, "invalid", f"unable to parse '{garbled[0]}': invalid field")
        good = [line for line in lines if "conflict" not in line]
        for line in good:
            if line not in kept:
                kept.add(line)
                print("kept", line, flush=True)
        if good == lines:
            return self.answer(204)
        return self.answer(422, "unprocessable entity",
                           f"partial write: field type conflict dropped={len(lines) - len(good)}")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        authorization = self.headers["Authorization"]
        print("POST", self.path, authorization, flush=True)
        query = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.path).query))
        bucket = query.get("bucket", "plant")
        if bucket == "silent":
            threading.Event().wait()
        elif bucket == "series":
            self.answer(422, "unprocessable entity", "partial write: max series limit exceeded")
        elif bucket.isdigit():
            self.answer(int(bucket), "refused", f"not with {authorization}")
        elif bucket == "small" and len(body) > 200:
            self.answer(413, "request too large", "the request is too large")
        elif bucket == "busy" and busy_answers:
            status = busy_answers.pop(0)
            self.close_connection = True
            if status:
                self.answer(status, "unavailable", "try again later")
        else:
            self.write_points(body.decode().split("\n")[:-1])


server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
if len(sys.argv) > 2:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*sys.argv[2:])
    server.socket = tls.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
