"""A store in a bucket of a real server, which several machines share and which may fail them."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from botocore.client import BaseClient
from botocore.endpoint import Endpoint

import rotwatch
from agents import ScriptedModel
from experiment.support import SMALL, written
from rotwatch.cli import main
from rotwatch.judge.opinions import Opinion, opinion_writer, read_opinions
from rotwatch.lab.experiment.batch import open_batch
from rotwatch.trace.bucket import mirror, sender
from rotwatch.trace.bucket.client import Bucket
from rotwatch.trace.bucket.outbox import Outbox
from rotwatch.trace.bucket.store import BucketStore
from rotwatch.trace.location import bucket_address
from rotwatch.trace.opening import store_at
from rotwatch.trace.pack import pack
from s3_server import credentials, until_sent
from stores import commit, held, problems, small_run

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def store(server, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    # However busy the machine is, a commit has been sent or refused when it returns.
    for name in ("PATIENCE_SECONDS", "_SHORT_PATIENCE_SECONDS"):
        monkeypatch.setattr(sender, name, 600)
    return server.new_address()


@pytest.fixture
def requests(monkeypatch):
    """The method and address of each HTTP request to the server."""
    sent, send = [], Endpoint._send
    monkeypatch.setattr(Endpoint, "_send", lambda self, each: sent.append((each.method, each.url)) or send(self, each))
    return sent


def use_key(monkeypatch, key):
    for name, value in credentials(key).items():
        monkeypatch.setenv(name, value)


def record(store, batch="night"):
    with rotwatch.record(store, batch=batch, window=100_000) as run:
        ScriptedModel().invoke("Hello")
    return run.id


def test_a_run_is_committed_by_its_manifest_and_leaves_nothing_behind(store, requests, machine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = record(Path(store))
    *_, stamp, manifest, receipt = [url for method, url in requests if method == "PUT"]
    assert "/batches/" in stamp and manifest.endswith("/manifest.json") and "/receipts/" in receipt
    assert {file.name for file in tmp_path.rglob("*") if file.is_file()} == {"address", "store.lock"}
    machine("second")
    assert (held(store), store_at(store).batch_of(run), store_at(store).batch_of("other")) == ([run], "night", None)


def test_check_makes_as_many_requests_with_365_nights_as_with_one(server, store, requests, machine, tmp_path):
    def requests_of_check(*options):
        machine(f"runner-{len(requests)}")
        before = len(requests)
        assert main(["check", "--store", store, *options]) == 0
        return len(requests) - before

    def add_night(folder, batch, written_at):
        commit(folder, batch, written_at, arm="a", task="q")
        store_at(folder).write_plan(batch, {"runs": [], "created_at": "2020-01-01T00:00:00+00:00"})

    record(store, "Night 365")
    store_at(store).write_plan("Night 365", {"runs": []})
    with_one = [requests_of_check("--batch", "Night 365"), requests_of_check()]
    for night in range(1, 365):
        add_night(tmp_path / "year", f"Night {night}", time.time() - (366 - night) * 86_400)
    # Only the listed names matter for the older nights, so their data is spared the upload.
    for file in (tmp_path / "year").glob("runs/*/*/*.parquet"):
        file.unlink()
    server.upload(tmp_path / "year", store)
    assert [requests_of_check("--batch", "Night 365"), requests_of_check()] == with_one
    assert len(store_at(store).batches()) == 365


def test_a_segment_is_fetched_once_and_only_for_its_own_batch(store, requests):
    run, _ = commit(store), commit(store, "other")
    for is_first in (True, False):
        requests.clear()
        assert held(store, "night") == [run]
        fetched = [url for _, url in requests if "?" not in url]
        assert bool(fetched) == is_first and all("/runs/night/" in url for url in fetched)


def test_a_store_of_the_first_release_opens_whole(server, store, machine, monkeypatch, tmp_path):
    query = "select arm, status, correct, model_calls, silent_fallbacks, kept, dropped from run_metrics order by arm"
    on_disk = shutil.copytree(FORMATS / "1", tmp_path / "store")
    server.upload(FORMATS / "1", store)
    with monkeypatch.context() as read_only:
        use_key(read_only, "invented-reader")
        assert rotwatch.connect(store).sql(query).fetchall() == [
            ("killed", "unfinished", None, 2, 0, 0, 0),
            ("trimmed", "finished", False, 5, 1, 0, 0),
            ("untrimmed", "finished", True, 5, 0, 1, 1),
        ]
        assert (store_at(store).latest_batch(), problems(store)) == (store_at(on_disk).latest_batch(), [])
        assert main(["check", "--batch", "night", "--store", store]) == 0
    assert store_at(store).batches() == pytest.approx(store_at(on_disk).batches(), abs=1e-3)
    assert len(server.keys(store, "batches/")) == 1

    monkeypatch.setattr(mirror, "GRACE_SECONDS", 0)
    assert main(["pack", "--store", store]) == 0
    assert server.keys(store, "journal/") == []
    machine("second")
    assert (held(store), problems(store)) == (held(on_disk), [])


def test_a_pack_deletes_only_after_the_grace_period_by_the_buckets_clock(server, store, machine, monkeypatch):
    ids = sorted(commit(store) for _ in range(3))
    listed_before = store_at(store).contents("night", check_files=False)
    machine("packer")
    with monkeypatch.context() as wrong_clock:
        wrong_clock.setattr(time, "time", lambda now=time.time: now() + 86_400)
        assert [pack(store_at(store)), pack(store_at(store))] == [3, 0]
    assert {segment.path.name for segment in listed_before.segments} < {
        key.split("/")[2] for key in server.keys(store, "runs/")
    }

    monkeypatch.setattr(mirror, "GRACE_SECONDS", 0)
    pack(store_at(store))
    assert len({Path(key).parent for key in server.keys(store, "runs/")}) == len(server.keys(store, "receipts/")) == 1
    machine("first")
    assert (held(store), problems(store)) == (ids, [])


def test_what_a_damaged_pack_merged_is_kept_and_read(server, store, machine, monkeypatch):
    ids = sorted(commit(store) for _ in range(2))
    pack(store_at(store))
    [damaged] = [key for key in server.keys(store, "runs/") if key.endswith("-packed/calls.parquet")]
    server.put(store, damaged, bytes(len(server.get(store, damaged))))
    machine("second")
    monkeypatch.setattr(mirror, "GRACE_SECONDS", 0)
    store_at(store).delete_redundant("night")
    assert held(store) == ids
    assert problems(store) == [f"{store}/{damaged} is missing or differs from what was written"]


def test_a_damaged_copy_is_fetched_again_and_a_deleted_file_is_missed(server, store):
    run = commit(store)
    [segment] = store_at(store).contents().segments
    status = segment.file("runs").stat()
    segment.file("runs").write_bytes(bytes(status.st_size))
    os.utime(segment.file("runs"), (status.st_mtime, status.st_mtime))
    assert (held(store), problems(store)) == ([run], [])
    server.delete(store, f"runs/night/{segment.path.name}/calls.parquet")
    assert held(store) == [] and "calls.parquet is missing" in problems(store)[0]


def test_a_removal_is_seen_by_a_machine_that_had_fetched_the_batch(server, store, machine):
    _, kept = commit(store, "night-1"), commit(store, "night-10", time.time() - 60)
    store_at(store).write_plan("night-1", {"runs": []})
    assert len(held(store)) == 2
    machine("second")
    assert main(["remove", "--batch", "night-1", "--yes", "--store", store]) == 0
    assert [key for key in server.keys(store) if "night-10" not in key] == []
    machine("first")
    assert (held(store), held(store_at(store).path), list(store_at(store).batches())) == ([kept], [kept], ["night-10"])
    pack(store_at(store))
    assert list(store_at(store).path.rglob("night-1")) == []


def test_the_server_stops_in_mid_upload(server, store, machine, monkeypatch, caplog, capsys):
    first = record(store)
    assert held(store) == [first]
    put, puts = Bucket.put, iter(range(2, -100, -1))
    monkeypatch.setattr(Bucket, "put", lambda *arguments: (next(puts) or server.kill(), put(*arguments)))
    try:
        second = record(store)
        assert f"cannot write to {store}" in caplog.text and "is kept in" in caplog.text
        for command in (["check"], ["check", "--batch", "night"], ["sql", "from runs"], ["pack"]):
            assert main([*command, "--store", store]) == 2
            assert "is kept in" in "".join(capsys.readouterr())
    finally:
        server.kill()
        server.start()
    machine("second")
    assert (held(store), problems(store)) == ([first], [])
    with monkeypatch.context() as an_hour_later:
        an_hour_later.setattr(mirror, "GRACE_SECONDS", 0)
        assert "its upload was cut short" in problems(store)[0]
    machine("first")
    third = record(store)
    machine("second")
    assert (held(store), problems(store)) == (sorted([first, second, third]), [])


def test_a_server_that_hangs_holds_up_no_agent(server, store, machine, monkeypatch):
    async def in_a_service():
        return record(store)

    server.send_signal(signal.SIGSTOP)
    try:
        ids = [asyncio.run(in_a_service())]
        monkeypatch.setattr(sender, "PATIENCE_SECONDS", 0.1)
        ids += [record(store), record(store)]
        assert len(list(store_at(store).path.glob("outbox/*"))) == 3
        assert [thread.name for thread in threading.enumerate()].count("rotwatch-send") == 2
    finally:
        server.send_signal(signal.SIGCONT)
    until_sent()
    machine("second")
    assert held(store) == sorted(ids)


def test_a_run_that_ends_while_a_slow_send_is_finishing_is_sent_too(store, machine, monkeypatch):
    sent, go_on, send = threading.Event(), threading.Event(), BucketStore._send_in_passing
    monkeypatch.setattr(BucketStore, "_send_in_passing", lambda *given: (send(*given), sent.set(), go_on.wait()))
    monkeypatch.setattr(sender, "PATIENCE_SECONDS", 0)
    ids = [commit(store)]
    sent.wait()
    ids.append(commit(store))
    go_on.set()
    until_sent()
    machine("second")
    assert held(store) == sorted(ids)


def test_a_run_goes_by_the_settings_that_stood_when_it_ended(server, store, machine, monkeypatch):
    changed, send = threading.Event(), Outbox.send
    monkeypatch.setattr(Outbox, "send", lambda *arguments, **options: changed.wait() and send(*arguments, **options))
    monkeypatch.setattr(sender, "PATIENCE_SECONDS", 0)
    run = commit(store)
    with monkeypatch.context() as later:
        use_key(later, "invented-stranger")
        changed.set()
        until_sent()
    machine("second")
    assert held(store) == [run]


def test_a_sender_that_outlives_its_test_reaches_no_cloud():
    client = Bucket(bucket_address("s3://bucket/traces")).connect().client
    assert client.meta.endpoint_url.startswith("http://127.0.0.1:")
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"


def test_refused_credentials_lose_no_run_and_pass_no_gate(store, machine, monkeypatch, caplog, capsys):
    ids = [record(store), record(store, "other")]
    assert main(["check", "--store", store]) == 0
    use_key(monkeypatch, "invented-stranger")
    ids.append(record(store))
    assert "InvalidAccessKeyId" in caplog.text
    for location in (store, store_at(store).path):
        assert main(["check", "--store", str(location)]) == 2
        assert "InvalidAccessKeyId" in "".join(capsys.readouterr())

    use_key(monkeypatch, "invented-reader")
    assert "holds what the bucket lacks" in problems(store, "night")[0]
    assert problems(store, "other") == []

    use_key(monkeypatch, "invented-writer")
    assert main(["pack", "--store", store]) == 0
    machine("second")
    assert held(store) == sorted(ids)


def test_a_wrong_bucket_or_prefix_is_named(store):
    for address, cause in [("s3://no-such-bucket/traces", "NoSuchBucket"), (store, f"there is no store at {store}")]:
        with pytest.raises(rotwatch.RotwatchError, match=cause):
            rotwatch.connect(address)


def test_a_killed_run_reaches_the_bucket_with_the_next_recording(store, machine):
    killed = small_run(journal_in=store).run_id
    with rotwatch.record(store, batch="night") as running:
        finished = commit(store)
        machine("second")
        assert held(store) == sorted([killed, finished])
    assert running.id in held(store)
    statuses = {
        row["run_id"]: row["status"] for s in store_at(store).contents().segments for row in s.read("runs").to_pylist()
    }
    assert statuses == {killed: "unfinished", finished: "finished", running.id: "finished"}


def test_keys_and_manifests_choose_no_path_on_this_machine(server, store, tmp_path, monkeypatch):
    run = commit(store)
    [key] = [key for key in server.keys(store, "runs/") if key.endswith("manifest.json")]
    manifest = json.loads(server.get(store, key))
    files = {"../../../../../escaped": manifest["files"]["runs"]}
    server.put(store, "runs/night/other/manifest.json", json.dumps(manifest | {"runs": ["x"], "files": files}))
    # This server tidies such keys away, and Amazon's keeps them.
    list_, get = Bucket.list, Bucket.get
    odd = ["runs/night/../manifest.json", "runs/night/../../../../escaped/manifest.json", "plans/night/../../../x.json"]

    def with_odd_keys(self, prefix, **options):
        found = list_(self, prefix, **options)
        found.objects |= {each: mirror.Object(1, 1) for each in odd if each.startswith(prefix) and prefix}
        return found

    monkeypatch.setattr(Bucket, "list", with_odd_keys)
    monkeypatch.setattr(Bucket, "get", lambda self, each: pytest.fail(each) if ".." in each else get(self, each))
    assert (held(store, "night"), len(problems(store, "night"))) == ([run], 3)


def test_opinions_are_shared_and_read_by_batch(store, machine):
    for batch in ("monday", "tuesday"):
        opinion_writer(store_at(store), batch)(Opinion(f"asked on {batch}", "reader", "kept", None))
    store_at(store).share_opinions()
    machine("second")
    assert len(read_opinions(store_at(store)).deciding) == 2
    assert list(read_opinions(store_at(store), "monday").deciding) == ["asked on monday"]


def test_a_batch_left_open_is_resumed_only_on_its_own_machine(store, machine, tmp_path):
    setup = written(tmp_path, SMALL + "[arms.a]\nagent = 'plain'\n")
    with pytest.raises(KeyboardInterrupt), open_batch(setup, store_at(store)) as stopped:
        raise KeyboardInterrupt
    for name, is_resumed in [("second", False), ("first", True), ("first", False)]:
        machine(name)
        with open_batch(setup, store_at(store)) as batch:
            assert (batch.name == stopped.name) == is_resumed


def test_shards_that_run_at_once_keep_both_plans(store, machine, tmp_path):
    text = SMALL + "[arms.a]\nagent = 'plain'\n[arms.b]\nagent = 'plain'\n"
    for arm in "ab":
        machine(arm)
        setup = written(tmp_path, text, arms=[arm])
        store_at(store).write_plan("night", setup.plan(setup.jobs("night", setup.slots)))
    plan = store_at(store).plans("night")["night"]
    assert (sorted(run["arm"] for run in plan["runs"]), sorted(plan["settings"]["arms"])) == (list("aabb"), list("ab"))
    assert sorted(plan["settings"]["code"]) == list("ab")
    assert problems(store, "night") == []


def test_a_directory_bucket_is_asked_only_what_it_takes(store, machine, monkeypatch):
    """The server is an ordinary one, so the requests are held to the rules in AWS's reference."""
    asked, call, begin = [], BaseClient._make_api_call, Bucket.__init__
    monkeypatch.setattr(BaseClient, "_make_api_call", lambda *args: asked.append(args[2]) or call(*args))
    monkeypatch.setattr(Bucket, "__init__", lambda *args: begin(*args) or setattr(args[0], "_is_directory", True))
    runs = {batch: commit(store, batch) for batch in ("night", "night-2")}
    machine("other")
    assert held(store, "night") == [runs["night"]]
    prefixes = {request["Prefix"][-1] for request in asked if "Prefix" in request}
    assert prefixes == {"/"} and not any("ContentMD5" in request for request in asked)


def test_a_missing_extra_is_named(server, tmp_path):
    program = """
import sys, rotwatch
sys.modules["boto3"] = None
try:
    rotwatch.record("s3://bucket/traces")
except rotwatch.RotwatchError as error:
    print(error)
"""
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, env=server.environment
    )
    assert "rotwatch[s3]" in result.stdout, result.stderr
    assert list(tmp_path.iterdir()) == []
