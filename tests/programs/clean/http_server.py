"""A server with a thread for each request answers four clients of its own, on loopback."""

import http.client
import http.server
import json
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps([{**row, "square": row["id"] ** 2} for row in rows]).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def send_requests(port):
    for request in range(200):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("POST", "/", json.dumps([{"id": index} for index in range(request % 50 * 10)]))
        json.load(connection.getresponse())
        connection.close()


with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
    threading.Thread(target=server.serve_forever, args=(0.05,)).start()
    clients = [threading.Thread(target=send_requests, args=(server.server_port,)) for _ in range(4)]
    for client in clients:
        client.start()
    for client in clients:
        client.join()
    server.shutdown()
