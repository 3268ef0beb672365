import contextlib
import io
import itertools
import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rfold_fast import InputError, Record, fold, fold_many, load_model, write_structures
from rfold_fast.models.base import FoldOptions
from tests.sequences import YEAST_TRNA_PHE, random_rna

SEQUENCES = [random_rna(length * 7 % 190, length) for length in range(300)]


def python(code):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    "typed",
    [
        YEAST_TRNA_PHE.lower(),
        YEAST_TRNA_PHE.replace("U", "T"),
        f"  1 {YEAST_TRNA_PHE[:40]}\r\n 41 {YEAST_TRNA_PHE[40:]}\n",
    ],
)
def test_spelling_does_not_change_the_structure(typed):
    expected = fold(YEAST_TRNA_PHE).dot_bracket
    assert fold(typed).dot_bracket == next(fold_many([typed])).dot_bracket == expected


def test_ambiguous_bases_stay_unpaired_and_as_given():
    result = fold("GGGRGGGgaaaCCCYCCC", name="x")
    assert (result.name, result.sequence) == ("x", "GGGRGGGgaaaCCCYCCC")
    assert result.dot_bracket == "(((.(((....))).)))"


@pytest.mark.parametrize(
    ("sequence", "message"),
    [
        ("GGG-CCC", "position 4.*gaps"),
        ("GGG&CCC", "two strands"),
        ("GGGé", "position 4"),
        ("MKVLFPEQLLEIF", "protein"),
    ],
)
def test_other_letters_are_refused(sequence, message):
    with pytest.raises(InputError, match=message):
        fold(sequence)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_many_are_the_same_as_one_at_a_time(threads):
    together = [(s.dot_bracket, s.log_z) for s in fold_many(SEQUENCES, threads=threads)]
    assert together == [(s.dot_bracket, s.log_z) for s in map(fold, SEQUENCES)]


def test_many_are_folded_lazily():
    endless = (("name", YEAST_TRNA_PHE) for _ in itertools.count())
    assert [s.name for s in itertools.islice(fold_many(endless), 3)] == ["name"] * 3


@pytest.mark.parametrize("failure", ["record", "source"])
def test_a_long_stream_folds_in_the_background_and_keeps_its_order(monkeypatch, failure):
    monkeypatch.setattr("rfold_fast.batches._RECORDS_PER_THREAD", 8)
    model, folders = load_model(), set()

    class Watched:
        fold_batch = staticmethod(model.fold_batch)

        def fold_lazily(self, records, options):
            folders.add(threading.current_thread())
            return model.fold_lazily(records, options)

    def source():
        yield from [*SEQUENCES[:150], "A" * 2001, *SEQUENCES[150:]]
        if failure == "source":
            raise InputError("sequence 302")
        yield from ["G-C", *SEQUENCES]

    seen = []
    with pytest.raises(InputError, match="sequence 302"):
        seen.extend(fold_many(source(), Watched(), threads=2))
    assert seen.pop(150).sequence == "A" * 2001
    assert seen == [*map(fold, SEQUENCES)]
    assert [thread.is_alive() for thread in folders - {threading.current_thread()}] == [False]


@pytest.mark.parametrize("taken", [0, 100])
def test_a_long_stream_outlives_the_main_thread(taken):
    code = f"""
import itertools, threading, rfold_fast.batches
rfold_fast.batches._RECORDS_PER_THREAD = 8
stream = rfold_fast.fold_many(["GGGGAAACCCC"] * 500, threads=2)
seen = list(itertools.islice(stream, {taken}))
def finish():
    threading.main_thread().join()
    print(len([*seen, *stream]))
threading.Thread(target=finish).start()
"""
    assert python(code).communicate(timeout=120)[0] == "500\n"


def test_a_forked_child_can_go_on_with_a_long_stream():
    code = """
import itertools, os, signal, rfold_fast.batches
rfold_fast.batches._RECORDS_PER_THREAD = 8
stream = rfold_fast.fold_many(["GGGGAAACCCC"] * 500, threads=2)
seen = list(itertools.islice(stream, 100))
if os.fork():
    os.wait()
signal.alarm(60)
print(len([*seen, *stream]))
"""
    assert python(code).communicate(timeout=120)[0] == "500\n500\n"


def test_each_result_of_a_large_batch_gets_its_own_details_or_error():
    records = [Record("", sequence) for sequence in SEQUENCES]
    records[127:129] = [Record("", "G-C"), Record("", "GC", "(")]
    records[299] = Record("", "A" * 400)
    results = load_model().fold_batch(records, FoldOptions(probabilities=True, max_memory=900_000))
    for place, message in ((299, "memory"), (128, "constraint"), (127, "gaps")):
        del records[place]
        assert message in str(results.pop(place))
    assert [len(each.probabilities) for each in results] == [len(each[1]) for each in records]


def test_a_bad_record_costs_only_itself():
    records = [Record("a", "GGGAAACCC"), Record("b", "G-C"), Record("c", "GC", "("), ("d", "GC")]
    refused = []
    results = fold_many(records, on_error=lambda record, _: refused.append(record.name))
    assert [s.name for s in results] == ["a", "d"]
    assert refused == ["b", "c"]
    results = fold_many(records, threads=4)
    assert next(results).name == "a"
    with pytest.raises(InputError, match=r"sequence 2 \(b\)"):
        next(results)


def test_results_come_before_the_error_of_their_source():
    def failing():
        yield from SEQUENCES[:30]
        raise InputError("truncated")

    seen = []
    with pytest.raises(InputError, match="truncated"):
        seen.extend(fold_many(failing()))
    assert len(seen) == 30


def test_a_model_is_shared_among_threads_and_processes():
    model = pickle.loads(pickle.dumps(load_model()))
    expected = list(fold_many(SEQUENCES))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(fold, SEQUENCES, itertools.repeat(model))) == expected
    for start in ("fork", "spawn"):
        with multiprocessing.get_context(start).Pool(1) as processes:
            assert processes.starmap(fold, [(s, model) for s in SEQUENCES]) == expected


def test_a_loaded_model_does_not_ignore_a_device():
    with pytest.raises(InputError, match="load_model"):
        fold("GGGAAACCC", load_model(), device="cuda")


def test_a_default_fold_imports_nothing_heavy():
    code = """
import sys, rfold_fast
rfold_fast.fold("GGGAAACCC")
print(sorted({"torch", "scipy", "matplotlib", "rich"} & sys.modules.keys()))
"""
    assert python(code).communicate()[0] == "[]\n"


def test_ctrl_c_stops_a_long_fold_before_it_ends():
    # Uninterrupted, drawing these samples would take hours.
    code = f"""
import signal, rfold_fast
rfold_fast.fold("GC")
signal.signal({signal.SIGALRM}, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.05)
try:
    rfold_fast.fold("GCAU" * 2000, samples=10**7)
except KeyboardInterrupt:
    print("stopped", rfold_fast.fold("GGGGAAACCCC").dot_bracket)
"""
    assert python(code).communicate(timeout=120)[0] == "stopped ((((...))))\n"


def test_a_dict_is_folded_by_its_values_and_written_in_a_notebook():
    with contextlib.redirect_stdout(io.StringIO()) as cell:
        write_structures(fold_many({"a": "AAAA", 7: "CC"}), None)
    assert cell.getvalue() == ">a\nAAAA\n....\n>7\nCC\n..\n"
