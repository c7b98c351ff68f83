from busy_store import (
    Site,
    assert_nothing_lost_or_doubled,
    finished_runs,
    held_in_views,
    kill_repeatedly,
    packing,
    processes,
    recording,
    repeat,
)


def test_kills_lose_no_committed_run_and_double_none(tmp_path, server_or_none):
    kills = 4 if server_or_none else 12
    assert len(kill_repeatedly(Site.at(tmp_path, server_or_none), kills)) >= 5


def test_eight_writers_a_reader_and_a_packer_share_a_store(tmp_path, server_or_none):
    """With a bucket, each is on a machine of its own, and a second packer races the first."""
    site = Site.at(tmp_path, server_or_none)
    turns, packers = (3, 2) if server_or_none else (12, 1)
    with site.entered():
        recording(site)
    kinds = [recording] * 8 + [packing] * packers
    workers = [processes.Process(target=repeat, args=(work, site.on(str(n)), turns)) for n, work in enumerate(kinds)]
    for worker in workers:
        worker.start()
    while any(worker.is_alive() for worker in workers):
        assert_nothing_lost_or_doubled(finished_runs(site), held_in_views(site))
    assert [worker.exitcode for worker in workers] == [0] * len(workers)
    held = held_in_views(site)
    assert_nothing_lost_or_doubled(finished_runs(site), held)
    assert len(held) == 1 + len(workers) * turns
