"""Keys, and the guard on addresses. Nothing here listens beyond 127.0.0.1: other addresses only meet --check."""

import contextlib
import json
import shutil
import stat
import subprocess

import pytest
import zmq
import zmq.auth
from harness import BIN, run, set_arguments
from signals import CENTER_HZ, CONFIG, RATE_HZ, assert_chirps, on_the_wire, stream
from sockets import free_endpoint, until

SECURITY = '[security]\nkey = "service.key_secret"\nclients = ["alice.key", "guests"]\n'


@pytest.fixture
def keys(folder):
    """Makes the keys of the service, of alice, whom it admits, and of bob. keys(NAME) gives a client's options."""
    (folder / "guests").mkdir()
    for name in ("service", "alice"):
        run("dechirp", "keys", folder / name)
    zmq.auth.create_certificates(folder, "bob", {"name": "Bob"})
    return lambda name, server="service": [
        "--key",
        folder / f"{name}.key_secret",
        "--server-key",
        folder / f"{server}.key",
    ]


@pytest.fixture
def feed(folder):
    on_the_wire(stream()).tofile(folder / "samples.raw")
    facts = ["--format", "cf32_le", "--rate", RATE_HZ, "--frequency", CENTER_HZ]
    return lambda *options, **how: run("dechirp", "feed", folder / "samples.raw", *facts, *options, **how)


@pytest.fixture
def guarded(keys, folder, write_config):
    """The input and output endpoints of a service with keys on both."""
    endpoints = f"ipc://{folder}/in", free_endpoint()
    settings = set_arguments([f"input.endpoint={endpoints[0]}", f"output.endpoint={endpoints[1]}"])
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        command = [BIN / "dechirpd", "--config", write_config(CONFIG + SECURITY), *settings]
        stack.callback(stack.enter_context(subprocess.Popen(command, stderr=log)).kill)
        yield endpoints


def test_keys_are_private_standard_and_never_overwritten(folder):
    run("dechirp", "keys", folder / "alice")
    public, secret = zmq.auth.load_certificate(folder / "alice.key_secret")
    assert zmq.curve_public(secret) == public
    assert zmq.auth.load_certificate(folder / "alice.key") == (public, None)
    assert stat.S_IMODE((folder / "alice.key_secret").stat().st_mode) == 0o600

    assert "never overwritten" in run("dechirp", "keys", folder / "alice", status=2).stderr
    assert zmq.auth.load_certificate(folder / "alice.key_secret") == (public, secret)
    (folder / "alice.key_secret").unlink()
    run("dechirp", "keys", folder / "alice", status=2)
    assert [path.name for path in folder.iterdir()] == ["alice.key"]


@pytest.mark.parametrize("key", ["input.endpoint", "output.endpoint", "output.vectors_endpoint"])
def test_the_refusal_of_another_address_gives_the_line_that_allows_it(write_config, key):
    check = ["dechirpd", "--check", "--config", write_config(CONFIG), f"--set={key}=tcp://*:6000"]
    refusal = run(*check, status=2).stderr
    assert key in refusal
    write_config(refusal.splitlines()[-1] + "\n" + CONFIG)
    run(*check)


def test_keys_allow_other_addresses_only_on_their_own_sockets(keys, write_config):
    check = ["dechirpd", "--check", "--config", write_config(CONFIG + SECURITY), "--set=output.endpoint=tcp://*:6000"]
    run(*check, "--set=input.endpoint=tcp://*:6001")
    assert "security.sockets" in run(*check, "--set=security.sockets=input", status=2).stderr
    assert "GNU Radio" in run(*check, "--set=output.vectors_endpoint=tcp://*:6001", status=2).stderr


def test_only_listening_is_guarded(write_config, folder):
    config = write_config(CONFIG)
    run(
        "dechirpd", "--check", "--config", config, "--set=input.endpoint=tcp://192.0.2.1:6000", "--set=input.bind=false"
    )
    on_the_wire(stream()).tofile(folder / "samples.raw")
    assert run(
        "dechirp",
        "search",
        "--config",
        config,
        *set_arguments(["output.endpoint=tcp://*:6000"]),
        folder / "samples.raw",
    ).stdout


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('key = "service.key_secret"', "has no clients"),
        ('key = "service.key_secret"\nclients = []', "a list of public keys"),
        ('clients = ["alice.key"]', "has no key"),
        ('key = "service.key"\nclients = ["alice.key"]', "only a public key"),
        ('key = "service.key_secret"\nclients = ["carol.key"]', "carol.key: No such file"),
        ('key = "service.key_secret"\nclients = ["site.toml"]', "no public-key line"),
    ],
)
def test_check_names_what_is_wrong_with_the_keys(keys, write_config, table, cause):
    config = write_config(f"{CONFIG}[security]\n{table}\n")
    assert cause in run("dechirpd", "--check", "--config", config, status=2).stderr


def test_feed_and_watch_pass_with_their_keys(guarded, keys, feed, start_cli):
    watch = start_cli("watch", "--endpoint", guarded[1], "--topic", "detection/", "--topic", "status/", *keys("alice"))
    assert json.loads(watch.stdout.readline())["topic"] == "status/"
    feed("--endpoint", guarded[0], *keys("alice"))
    assert_chirps([next(line for line in map(json.loads, watch.stdout) if line["topic"] != "status/")])


def test_a_refused_client_is_told_why_and_gets_nothing_through(guarded, keys, feed, folder):
    watch = ["dechirp", "watch", "--endpoint", guarded[1], "--topic", "status/", "--count", 1]
    for options, cause in [(keys("bob"), "security.clients"), (keys("alice", "bob"), "--server-key")]:
        refused = run(*watch, *options, status=2)
        assert cause in refused.stderr
        assert not refused.stdout
        assert cause in feed("--endpoint", guarded[0], *options, status=2).stderr
    assert json.loads(run(*watch, *keys("alice")).stdout)["samples_received"] == 0
    assert zmq.auth.load_certificate(folder / "bob.key")[0].decode() in (folder / "log").read_text()


def test_a_client_without_keys_is_told_of_them(guarded, start_cli):
    watch = start_cli("watch", "--endpoint", guarded[1], "--topic", "status/", "--count", 1)
    assert any("--key and --server-key" in line for line in watch.stderr)


def test_a_folder_of_keys_is_read_at_each_connection(guarded, keys, folder):
    watch = ["dechirp", "watch", "--endpoint", guarded[1], "--topic", "status/", "--count", 1, *keys("bob")]
    run(*watch, status=2)
    shutil.copy(folder / "bob.key", folder / "guests")
    run(*watch)
    (folder / "guests/bob.key").unlink()
    run(*watch, status=2)


def test_a_client_with_keys_never_falls_back_to_the_clear(start_service, keys):
    service = start_service(CONFIG)
    assert "keys" in run("dechirp", "watch", "--endpoint", service.output, *keys("alice"), status=2).stderr


def test_an_input_that_connects_admits_only_listed_senders(start_service, keys, feed):
    service = start_service(CONFIG + SECURITY, "security.sockets=input", "input.bind=false")
    assert "security.clients" in feed("--endpoint", service.input, "--bind", *keys("bob"), status=2).stderr
    feed("--endpoint", service.input, "--bind", *keys("alice"))
    service.wait_until_drained(len(stream()))
    assert_chirps(service.detections())


def test_an_input_can_be_the_client_of_a_sender_that_is_the_server(start_service, keys, context, folder):
    table = '[security]\nkey = "service.key_secret"\nsockets = ["input"]\n'
    service = start_service(CONFIG + table, "input.bind=false", f"input.server_key={folder}/bob.key")
    with context.socket(zmq.PUSH) as impostor:
        impostor.curve_server = True
        impostor.curve_secretkey = zmq.curve_keypair()[1]
        impostor.bind(service.input)
        until(service, lambda: "check input.server_key" in service.log)

    service.sender = context.socket(zmq.PUSH)
    service.sender.curve_server = True
    service.sender.curve_secretkey = zmq.auth.load_certificate(folder / "bob.key_secret")[1]
    service.sender.bind(service.input)
    service.play(on_the_wire(stream()))
    assert_chirps(service.detections())
