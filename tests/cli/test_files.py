import json
import signal
import subprocess

from tests.support.product import API_KEY, COMMAND
from tests.support.provider import api_error

ONE = [{"text": "REF-1"}]


def test_run_needs_no_kafka_variables_and_keeps_its_summary_out_of_the_results(project, provider):
    project.configure(provider, kafka={"brokers": "${NOT_SET_ANYWHERE}"})
    done = project.cli("run", "pipeline.yaml", project.write_records([*ONE, 5]), "-o", "-", expect=1)
    assert done.stdout == '{"ref":"REF-1"}\n'
    assert "DQI 100.0 over 1 record" in done.stderr
    assert "1 row failed (1 not_an_object): see streamproc.failed.jsonl" in done.stderr
    assert json.loads((project.folder / "streamproc.failed.jsonl").read_text())["line"] == 2


def test_run_reads_a_pipe_and_appends_to_redirected_output(project, provider):
    out = project.write_records([{}], "all.jsonl")
    command = [*COMMAND, "run", project.configure(provider), "/dev/stdin", "-o", "/dev/stdout"]
    with out.open("ab") as file:
        subprocess.run(
            command, input=b'{"text": "REF-1"}', stdout=file, cwd=project.folder, env=project.env, check=True
        )
    assert out.read_text() == '{}\n{"ref":"REF-1"}\n'


def test_bad_configuration_exits_2_and_writes_nothing(project):
    project.configure()
    done = project.cli("run", "pipeline.yaml", project.write_records(ONE), "-o", "out", "--report", "r", expect=2)
    assert "no provider is configured for attribute extraction" in done.stderr
    assert sorted(path.name for path in project.folder.iterdir()) == ["pipeline.yaml", "records.jsonl"]


def test_a_refused_key_exits_3_and_is_not_shown(project, provider):
    provider.answer = lambda _: api_error(401, "invalid_api_key", f"Incorrect API key provided: {API_KEY}")
    done = project.cli("run", project.configure(provider), project.write_records(ONE), "-o", "out", expect=3)
    assert API_KEY not in done.stderr
    assert not (project.folder / "out").exists()


def test_ctrl_c_keeps_the_earlier_output_and_reports_an_incomplete_run(project, provider):
    provider.latency = 0.2
    out, report = project.write_records([{}], "out"), project.folder / "report.json"
    records = project.write_records({"text": f"REF-{n}"} for n in range(1000))
    pipeline = project.configure(provider, provider={"max_concurrency": 1})
    run = project.start("run", pipeline, records, "-o", out, "--report", report)
    run.wait_while_running(lambda: provider.calls, 60, "the first call")
    run.send_signal(signal.SIGINT)
    assert run.wait() == 130
    assert run.log().strip() == "Stopped. Run it again to go on: answers that were paid for are cached."
    assert (out.read_text(), json.loads(report.read_text())["complete"]) == ("{}\n", False)
    assert list(project.folder.glob(".*.partial")) == []
