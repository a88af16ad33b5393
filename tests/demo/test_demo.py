"""The demo, with a simulated provider in OpenAI's place."""

import psutil

from tests.support.waiting import wait_until


def answer(call):
    return {"id": "C-1", "colour": "Grey", "summary": "[bold]calm[/bold]"}


def test_the_demo_shows_results_and_their_dqi_and_leaves_no_process(project, provider):
    provider.answer = answer
    project.env["OPENAI_BASE_URL"] = provider.url
    demo = project.start("demo", "--keep-running")
    demo.wait_while_running(lambda: "until Ctrl-C" in demo.log(), 90, "the demo to finish")
    children = psutil.Process(demo.pid).children(recursive=True)

    assert len(provider.calls) == demo.log().count("colour: grey") == 5
    assert "summary: [bold]calm[/bold]" in demo.log()
    assert "DQI 66.7 over 5 records" in demo.log()
    assert demo.terminate() == 130
    assert "Traceback" not in demo.log()
    assert len(children) == 1
    wait_until(lambda: not children[0].is_running(), 10, "the embedded broker to end")


def test_on_real_servers_it_pays_once_and_removes_its_topics(project, provider, topics, redis_url):
    provider.answer = answer
    project.env["OPENAI_BASE_URL"] = provider.url
    for _ in range(2):
        shown = project.cli("demo", "--brokers", topics.settings["brokers"], "--redis-url", redis_url).stdout
        assert "DQI 66.7 over 5 records" in shown
    assert len(provider.calls) == 5
    wait_until(lambda: not any("demo-" in name for name in topics.admin.list_topics().topics), 10, "no demo topic")
