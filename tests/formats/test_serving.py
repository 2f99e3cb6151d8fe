import json

import pytest

from reportgen.model.frames import rows_of
from tests.support import SAMPLES, file_rows, parse, write_tree

FIRST, SECOND = (
    "Namespace(" + run for run in (SAMPLES / "serving/vllm_serve.log").read_text().split("Namespace(")[1:3]
)
BLOCK = FIRST[FIRST.index("=====") :]
SAVED = {"model_id": "example/Example-8B", "num_prompts": 10, "request_rate": "inf", "max_concurrency": 1, "duration": 13.1502, "completed": 10, "request_throughput": 0.7604, "output_throughput": 194.6768}  # fmt: skip


def read(tmp_path, **files):
    return parse(write_tree(tmp_path, {name.replace("_", "."): text for name, text in files.items()}))


def values(run):
    return dict(zip(run.metrics["metric"], run.metrics["value"], strict=True))


def verdicts(run):
    return [tuple(row.values()) for row in rows_of(run.tests, ("status", "failure", "message"))]


@pytest.mark.parametrize(
    "text",
    [
        FIRST.replace("Failed requests:                         0", "Failed requests: 3").replace("requests:                     10", "requests: 7"),
        FIRST.replace("Failed requests:                         0\n", "").replace("requests:                     10", "requests: 7"),
        "100%|████| 10/10 [00:13<00:00,  1.3s/it]\n" + BLOCK.replace("Failed requests:                         0\n", "").replace("requests:                     10", "requests: 7"),
        json.dumps(SAVED | {"completed": 7}),
    ],
)  # fmt: skip
def test_failed_requests_fail_the_test_and_flag_its_rows(tmp_path, text):
    run = read(tmp_path, a_txt=text)
    assert verdicts(run) == [("failed", "requests failed", "3 of 10")]
    assert set(run.metrics["flag"]) == {"requests failed"}


def test_a_run_that_measured_nothing_has_not_passed(tmp_path):
    run = read(
        tmp_path,
        a_json=json.dumps(SAVED | dict.fromkeys(("request_throughput", "output_throughput"), float("nan"))),
    )
    assert run.metrics.empty and verdicts(run)[0][0] == "failed"


@pytest.mark.parametrize(
    ("ending", "failure"),
    [("", "cut short"), ('Traceback (most recent call last):\n  File "benchmark_serving.py", line 9\nValueError: key=hunter2\n', "crashed")],
)  # fmt: skip
def test_a_run_that_died_before_its_result_has_failed(tmp_path, ending, failure):
    run = read(tmp_path, a_log=FIRST[: FIRST.index("=====")] + ending + SECOND)
    assert [verdict[:2] for verdict in verdicts(run)] == [("failed", failure), ("passed", None)]
    assert run.tests["label"][0].endswith("concurrency=1") and "hunter2" not in str(verdicts(run))


def test_a_warning_that_names_the_script_starts_no_run(tmp_path):
    warning = "/opt/benchmark_serving.py:88: UserWarning: use `vllm bench serve` instead\n"
    run = read(tmp_path, a_log=FIRST.replace("Traffic", warning + "Traffic"))
    assert verdicts(run) == [("passed", None, None)] and "model=" in run.tests["label"][0]


def test_a_number_that_was_cut_is_not_read(tmp_path):
    run = read(tmp_path, a_log=FIRST[: FIRST.index("973.38") + 2])
    assert "total_token_throughput" not in values(run) and verdicts(run)[0][1] == "cut short"


def test_a_run_that_was_printed_and_saved_counts_once(tmp_path):
    run = read(tmp_path, a_log=FIRST, b_json=json.dumps(SAVED))
    assert (len(run.tests), values(run)["output_throughput"]) == (1, 194.6768)
    assert "input_len=1024" in run.metrics["parameters"][0] and file_rows(run)["a.log"]["status"] == "ok"


def test_runs_of_unstated_lengths_stay_apart(tmp_path):
    run = read(tmp_path, a_log=BLOCK + BLOCK.replace("10240", "81900"))
    assert list(run.tests["logged_settings"]) == [
        f"rough_input_len={n}, rough_output_len=256" for n in (1024, 8192)
    ]


def test_sglangs_console_and_an_echoed_command(tmp_path):
    command = "+ python3 -m sglang.bench_serving --model /home/ann/Example-8B \\\n  --api-key hunter2 --num-prompts 10\n"
    own = "Backend:    sglang\nTraffic request rate:   0.5\nMax request concurrency:   not set\nMedian E2E Latency (ms):   1310.25\n"
    run = read(tmp_path, a_log=command + BLOCK.replace("Maximum request concurrency:             1\n", own))
    assert rows_of(run.tests, ("suite", "label")) == [
        {"suite": "sglang", "label": "model=Example-8B, request_rate=0.5"}
    ]
    assert values(run)["median_e2el_ms"] == 1310.25 and "hunter2" not in str(rows_of(run.metrics))


def test_offline_throughput_and_latency(tmp_path):
    printed = "Throughput: 9.50 requests/s, 2432.00 total tokens/s, 1216.00 output tokens/s\nAvg latency: 0.75 seconds\n90% percentile latency: 0.8 seconds\n"
    saved = {
        "elapsed_time": 10.0,
        "num_requests": 95,
        "requests_per_second": 9.5,
        "tokens_per_second": 2432.0,
    }
    assert values(read(tmp_path / "a", a_log=printed)) == {"output_throughput": 1216, "total_token_throughput": 2432, "request_throughput": 9.5, "avg_latency": 0.75, "p90_latency": 0.8}  # fmt: skip
    assert values(read(tmp_path / "b", a_json=json.dumps(saved))) == {"total_token_throughput": 2432, "request_throughput": 9.5, "duration": 10, "completed": 95}  # fmt: skip


@pytest.mark.parametrize("document", [{"request_throughput": 5, "output_throughput": 900}, {"limits": SAVED}])
def test_thresholds_are_not_results(tmp_path, document):
    assert list(read(tmp_path, a_json=json.dumps(document)).files["status"]) == ["skipped"]


def test_the_real_samples(corpus):
    run = parse(corpus / "vllm")
    headlines = run.metrics.groupby("source").first()
    assert list(headlines["value"].round(2)) == [0.72, 1122.33, 4099.18]
    assert sorted(verdicts(run)) == [
        ("failed", "requests failed", "1,409 of 3,200"),
        *[("passed", None, None)] * 2,
    ]


RATE = "Throughput: 3.10 requests/s, {}.00 total tokens/s, 100.00 output tokens/s\n"
COMMAND = "+ vllm bench throughput --model tiny --input-len {}\n"


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (COMMAND.format(64) + "Memory access fault by GPU node-1\n", ["passed", "failed"]),
        ("Namespace(num_prompts=5, input_len=64)\nKilled\n", ["passed", "failed"]),
        ("Namespace(num_prompts=5, prefix=True)\ncost time 3.1\n", ["passed"]),
        (
            COMMAND.format(64) + "usage: vllm bench\nvllm: error: unrecognized arguments\n",
            ["passed", "failed"],
        ),
        (COMMAND.format(64) + "job.sh: line 9: 41 Terminated  vllm serve $MODEL\n", ["passed"]),
        (COMMAND.format(64), ["passed"]),
        ("Namespace(num_prompts=5, input_len=64)\n" * 2 + RATE.format(7), ["passed", "passed"]),
    ],
)
def test_an_offline_run_that_died_after_a_good_one(tmp_path, second, expected):
    assert list(read(tmp_path, a_log=COMMAND.format(8) + RATE.format(9) + second).tests["status"]) == expected


@pytest.mark.parametrize(
    ("above", "column", "expected"),
    [
        ("=== kernels {} ===\n" + COMMAND.format(8), "logged_settings", ["heading=kernels 1", "heading=kernels 2"]),
        ("SLURM_JOB_NODELIST=node0{}\n" + COMMAND.format(8), "node", ["node01", "node02"]),
        (COMMAND.format("8 --block-size {}"), "logged_settings", ["--block-size=1", "--block-size=2"]),
        (COMMAND.format("8 --max-tokens {}"), "logged_settings", ["--max-tokens=1", "--max-tokens=2"]),
        (COMMAND.format("8 --seed {}"), "logged_settings", [None, None]),
        ("Ready after 1{} seconds\n" + COMMAND.format(8), "logged_settings", [None, None]),
        ("Namespace(num_iters_warmup=1, main=<function at 0x7f{}>)\n", "logged_settings", [None, None]),
        (COMMAND.format("8 --user x{}"), "logged_settings", ["heading=#1", "heading=#2"]),
    ],
)  # fmt: skip
def test_unlike_runs_in_one_console_stay_apart(tmp_path, above, column, expected):
    run = read(tmp_path, a_log="".join(above.format(n) + RATE.format(n) for n in (1, 2)))
    assert [row[column] for row in rows_of(run.tests)] == expected


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ({"server_info": {"page_size": 1}}, {"server_info": {"page_size": 16}}, 2),
        ({"total_input_tokens": 30_000}, {"total_input_tokens": 50_000}, 2),
        ({"total_input_tokens": 30_000, "date": "a"}, {"total_input_tokens": 31_000, "date": "b"}, 1),
    ],
)
def test_unlike_saved_runs_stay_apart(tmp_path, first, second, count):
    run = read(tmp_path, a_jsonl="".join(json.dumps(SAVED | more) + "\n" for more in (first, second)))
    assert run.tests["logged_settings"].nunique() == count


def test_a_saved_runs_own_labels_are_shown(tmp_path):
    run = read(
        tmp_path, a_jsonl="".join(json.dumps(SAVED | {"engine": e}) + "\n" for e in ("one", "two-0.4.1"))
    )
    assert [text.rpartition(", ")[2] for text in run.tests["logged_settings"]] == [
        "--engine=one",
        "--engine=two-0.4.1",
    ]


def test_a_run_that_generated_nothing_has_not_passed(tmp_path):
    assert (
        verdicts(read(tmp_path, a_json=json.dumps(SAVED | {"total_output_tokens": 0})))[0][1] == "wrong data"
    )


def test_older_sglang_saves_no_rate_of_requests(tmp_path):
    saved = {
        "duration": 2.0,
        "completed": 4,
        "output_throughput": 50.0,
        "total_output_tokens_retokenized": 99,
    }
    run = read(tmp_path, a_jsonl=json.dumps(saved))
    assert (run.tests["suite"][0], values(run)["output_throughput"]) == ("sglang", 50)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python3 -m sglang.bench_serving --dataset-name sharegpt --num-prompts 12", "failed"),
        ("vllm bench serve --num-prompts 40 --random-batch-size 4", "passed"),
    ],
)
def test_how_many_requests_a_command_sends(tmp_path, command, expected):
    block = BLOCK.replace("Failed requests:                         0\n", "")
    block = block.replace("Successful", "Backend: sglang\nSuccessful") if "sglang" in command else block
    assert verdicts(read(tmp_path, a_log=f"{command}\n{block}"))[0][0] == expected


def test_short_spellings_of_options(tmp_path):
    command = "+ python -m sglang.bench_serving --dataset-name random --random-input 64 -tp=4\n"
    assert "tp=4, input_len=64" in read(tmp_path, a_log=command + BLOCK).tests["label"][0]


def test_arguments_are_known_by_their_shape(tmp_path):
    def seen(log):
        run = read(tmp_path, a_log=log)
        return list(run.metrics["parameters"]), verdicts(run)

    log = FIRST.replace("num_prompts=10", "num_prompts=16").replace("Failed requests:", "Other:") + SECOND
    assert seen(log.replace("Namespace(", "LoadOptions(")) == seen(log)
    assert seen(log)[1][0] == ("failed", "requests failed", "6 of 16")
    assert seen(log + "    run(Load(seed=1, num_prompts=args.num_prompts))\n") == seen(log)
