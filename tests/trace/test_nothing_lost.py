import os

from busy_store import (
    assert_nothing_lost_or_doubled,
    finished_runs,
    held_in_views,
    kill_repeatedly,
    packing,
    processes,
    recording,
    repeat,
)

KILLS = int(os.environ.get("ROTWATCH_KILLS", "12"))


def test_kills_lose_no_committed_run_and_double_none(tmp_path):
    assert kill_repeatedly(tmp_path, KILLS) >= KILLS


def test_eight_writers_a_reader_and_a_packer_share_a_store(tmp_path):
    recording(tmp_path)
    jobs = [(recording, tmp_path, 12)] * 8 + [(packing, tmp_path, 12)]
    workers = [processes.Process(target=repeat, args=job) for job in jobs]
    for worker in workers:
        worker.start()
    while any(worker.is_alive() for worker in workers):
        assert_nothing_lost_or_doubled(finished_runs(tmp_path), held_in_views(tmp_path))
    assert [worker.exitcode for worker in workers] == [0] * 9
    held = held_in_views(tmp_path)
    assert_nothing_lost_or_doubled(finished_runs(tmp_path), held)
    assert len(held) == 1 + 9 * 12
