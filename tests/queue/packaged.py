"""Usage: packaged.py NAME  Other people's iterative servers, which must get past stalled clients."""
import os
import signal
import socket
import ssl
import struct
import subprocess
import sys
import tempfile
import xmlrpc.client
from pathlib import Path

from harness import Server, equal, get, rest_of, until

FOLDER = Path(tempfile.mkdtemp(dir=os.environ.get("BATS_TEST_TMPDIR")))
with socket.create_server(("127.0.0.1", 0)) as probe:
    PORT = str(probe.getsockname()[1])

APPLICATION = """
def application(environ, start_response):
    start_response("200 OK", [])
    return [b"x" * (8 << 20) * (environ["PATH_INFO"] == "/large") + b"hello"]
"""


def put(name, text):
    (FOLDER / name).write_text(text)
    (FOLDER / name).chmod(0o755)
    return str(FOLDER / name)


def start(*command, **options):
    server = Server(True, command, [PORT], FOLDER, **options)
    entry = f":{int(PORT):04X} 00000000:0000 0A"
    until(lambda: entry in Path("/proc/net/tcp").read_text())
    return server


def over_http(client, path="/"):
    client.sendall(get(path))
    return rest_of(client)


def over_fastcgi(script):
    def record(kind, body):
        return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body

    def converse(client):
        pairs = {b"SCRIPT_FILENAME": script.encode(), b"REQUEST_METHOD": b"GET"}
        parameters = b"".join(struct.pack(">BI", len(k), len(v) | 1 << 31) + k + v for k, v in pairs.items())
        begin = record(1, b"\0\1" + bytes(6))
        client.sendall(begin + record(4, parameters) + record(4, b"") + record(5, b""))
        return rest_of(client)
    return converse


def gets_past_silence(server, converse, wanted=b"hello", has_timeout=False):
    for _ in range(8):
        assert wanted in converse(server.connect())
    silent = server.connect()
    until(lambda: server.stats()["dry_runs"] == 1)
    assert wanted in converse(server.connect())
    # After a dry run that could tell nothing, the client would have a time limit.
    row = server.inspect("ps").splitlines()[-1]
    assert " held " in row and ("left" in row) == has_timeout, row
    assert wanted in converse(silent)


def gets_past_slow_reader(server):
    reader = server.connect(get("/large"))
    assert over_http(server.connect()).endswith(b"hello")
    assert rest_of(reader).endswith(b"x" * (8 << 20) + b"hello")


def wsgiref():
    put("app.py", APPLICATION)
    code = f"import app, wsgiref.simple_server as s; s.make_server('127.0.0.1', {PORT}, app.application)"
    with start("/usr/bin/python3", "-c", code + ".serve_forever()") as server:
        gets_past_silence(server, over_http)
        gets_past_slow_reader(server)


def xmlrpc_server():
    code = f"import xmlrpc.server as x; s = x.SimpleXMLRPCServer(('127.0.0.1', {PORT}))"
    call = xmlrpc.client.dumps(("HELLO",), "lower").encode()

    def converse(client):
        client.sendall(b"POST /RPC2 HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s" % (len(call), call))
        return rest_of(client)

    code += "; s.register_function(str.lower); s.serve_forever()"
    with start("/usr/bin/python3", "-c", code) as server:
        gets_past_silence(server, converse)


def gunicorn():
    put("app.py", APPLICATION)
    with start("gunicorn", "--bind", f"127.0.0.1:{PORT}", "--max-requests", "10", "app") as server:
        over_http(server.connect())
        stalled = [server.connect(get("/")[:cut]) for cut in (0, 20, 25)]
        gets_past_slow_reader(server)
        for _ in range(25):
            assert over_http(server.connect()).endswith(b"hello")
        before = server.workers()
        server.process.send_signal(signal.SIGHUP)
        until(lambda: set(server.workers()) - set(before))
        # The old worker finishes an upload, as natively. The silent client outlives it.
        for client, cut in zip(stalled[1:], (20, 25)):
            client.sendall(get("/")[cut:])
            assert rest_of(client).endswith(b"hello")
        until(lambda: before[0] not in server.workers())
        assert over_http(stalled[0]).endswith(b"hello")
        server.process.terminate()
        equal(server.process.wait(), 0)
        until(lambda: not server.helpers())


def php_cgi():
    with start("php-cgi", "-d", "cgi.force_redirect=0", "-b", f"127.0.0.1:{PORT}") as server:
        gets_past_silence(server, over_fastcgi(put("page.php", "<?php echo 'hel' . 'lo';")), has_timeout=True)


def fcgiwrap():
    with start("/usr/sbin/fcgiwrap", "-s", f"tcp:127.0.0.1:{PORT}") as server:
        gets_past_silence(server, over_fastcgi(put("page", "#!/bin/sh\nprintf 'Status: 200\\n\\nhello'\n")))


def s_server():
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout server.pem -out server.pem"
    subprocess.run(command.split(), cwd=FOLDER, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.load_verify_locations(FOLDER / "server.pem")
    with start("openssl", "s_server", "-www", "-accept", f"127.0.0.1:{PORT}") as server:
        gets_past_silence(server, lambda client: over_http(context.wrap_socket(client)), b"Ciphers supported")


def perl():
    code = r"""$l = IO::Socket::INET->new(LocalAddr => shift, Listen => 9, ReuseAddr => 1);
        while ($c = $l->accept) { $large = <$c> =~ /large/; 1 while <$c> =~ /\S/;
                                  print $c "x" x ($large << 23), "hello"; close $c }"""
    with start("perl", "-MIO::Socket::INET", "-e", code, f"127.0.0.1:{PORT}") as server:
        gets_past_silence(server, over_http)
        gets_past_slow_reader(server)


def ruby():
    code = f"""l = TCPServer.new('127.0.0.1', {PORT})
        loop {{ c = l.accept; large = c.gets =~ /large/; nil while c.gets =~ /\\S/
                c.write(large ? 'x' * (8 << 20) : '', 'hello'); c.close }}"""
    with start("ruby", "-rsocket", "-e", code) as server:
        gets_past_silence(server, over_http)
        gets_past_slow_reader(server)


globals()[sys.argv[1]]()
