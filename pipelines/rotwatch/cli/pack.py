"""Merge small files into large ones and judge their runs, so that queries are quick."""

import argparse

from rotwatch.cli.output import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch", help="the batch to pack (default: all)")


def run(args: argparse.Namespace) -> int:
    from rotwatch.judge.connection import judge_batches
    from rotwatch.judge.derived import tidy
    from rotwatch.trace.opening import store_at
    from rotwatch.trace.pack import pack, scattered_batches

    store = store_at(args.store)
    store.require(args.batch)
    print(f"Merged {pack(store, args.batch)} segments.")
    # A bucket's judgements stay on this machine, so they would serve no other reader.
    if not store.is_remote:
        judge_batches(store, [args.batch] if args.batch else list(store.batches()))
    is_tidy = tidy(store, args.batch)
    with store.held():
        # To verify all of a bucket would be to download it. A damaged segment is one that stayed unmerged.
        batches = scattered_batches(store) if store.is_remote and args.batch is None else [args.batch]
        problems = [problem for batch in batches for problem in store.contents(batch, verify=True).problems]
        if store.is_remote and store.contents(args.batch, check_files=False).redundant:
            print("What was merged stays for its readers, until a pack that comes an hour or more after the merge.")
        elif not (store.is_remote or is_tidy):
            print("Another process has the store open, so the old files stay until the next pack.")
    for problem in problems:
        print(f"Left as it is: {one_line(problem.file)} {one_line(problem.problem)}.")
    return 2 if problems else 0
