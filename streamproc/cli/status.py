"""The status command."""

from streamproc.cli.common import AsJson, PipelineFile, Use, load_for, run_async
from streamproc.cli.rendering import (
    duration,
    money,
    output,
    plural,
    print_json,
    printable,
    savings,
    score,
    student_line,
    tenths,
)
from streamproc.jsontext import JsonObject

_STALE_SECONDS = 30


def status(pipeline_file: PipelineFile, as_json: AsJson = False) -> None:
    """Show the provider's state, the backlog, the DQI, the accuracy and the spend. Makes no model call."""
    from streamproc.operations.status import read_status

    found = run_async(read_status(load_for(pipeline_file, Use.MODEL | Use.KAFKA | Use.RESULTS)))
    if as_json:
        print_json(found)
        return
    lines = {"Pipeline": found["pipeline"], "Provider": _provider_line(found["provider"])}
    for place, one in enumerate(found["provider"]["providers"]):
        role = "answering" if one["name"] == found["provider"]["answering"] else "standing by"
        lines[f"  {place + 1}."] = f"{one['name']}: " + (f"unavailable: {one['reason']}" if one["reason"] else role)
    if reason := found.get("redis", {}).get("reason"):
        lines["Redis"] = f"takes no writes: {reason}"
    if reason := found.get("cache", {}).get("reason"):
        lines["Cache"] = f"takes no answers: {reason}"
    if registry := found.get("schema_registry"):
        lines["Registry"] = registry["reason"] or "available"
    if found["lag"] is not None:
        lines["Backlog"] = _backlog_line(found["lag"], found["backlog"], found["workers"])
        has_dqi, records = found["dqi"] is not None, plural(found["window_records"], "record")
        lines["DQI"] = f"{score(found['dqi'])} over {records}" if has_dqi else "none: the window is empty"
    if database := found.get("database"):
        lines["Database"] = database["reason"]
    if accuracy := found["accuracy"]:
        lines["Accuracy"] = _accuracy_line(accuracy)
        lines["Queue"] = "{audit:,} to audit, {doubtful:,} doubtful".format_map(accuracy["queue"])
    if found["student"]:
        lines["Student"] = student_line(found["student"])
    spend = found["spend"]
    cap = f", of a cap of {money(spend['daily_cap_usd'])}" if spend["daily_cap_usd"] else ""
    lines |= {"Today": _spend_line(spend["today"]) + cap, "In all": _spend_line(spend["total"])}
    if saved := savings(spend["saved_usd"]["total"]):
        lines["Saved"] = saved
    for name, line in lines.items():
        output.print(printable(f"{name:9} {line}"), soft_wrap=True)


def _provider_line(provider: JsonObject) -> str:
    age = provider["seen_seconds_ago"]
    if provider["state"] == "rate_limited":
        return f"rate limit active, resets in {provider['reset_seconds']} s"
    if age is None:
        return "available, as far as is known: no call is on record"
    as_of = f" (as of {duration(age)} ago)" if age > _STALE_SECONDS else ""
    if provider["state"] == "unavailable":
        return f"unavailable: {provider['reason']}{as_of}"
    return (f"a fallback is answering: {provider['answering']}" if provider["on_fallback"] else "available") + as_of


def _accuracy_line(accuracy: JsonObject) -> str:
    records, known = accuracy["records"], "no verdict"
    if records["checked"]:
        right, low, high = (tenths(records[key]) for key in ("accuracy", "low", "high"))
        known = f"{right} ({low} to {high}) by {records['checked']:,} audited"
    return f"{known} in 7 days, {accuracy['unreviewed']:,} unreviewed"


def _backlog_line(lag: int, backlog: JsonObject, workers: int | None) -> str:
    parts = [plural(lag, "record")]
    if workers == 0:
        parts.append("no worker is running")
    elif lag:
        parts.append(f"about {duration(backlog['seconds'])}" if backlog["seconds"] else "not moving")
    if lag and backlog["usd"] is not None:
        parts.append(f"about {money(backlog['usd'])}")
    return ", ".join(parts)


def _spend_line(spend: JsonObject) -> str:
    tokens = spend["input_tokens"] + spend["output_tokens"]
    used = f"{plural(spend['paid_records'], 'record')} and {plural(tokens, 'token')}"
    return (
        f"{used}; set provider.price to see the cost" if spend["usd"] is None else f"{money(spend['usd'])} for {used}"
    )
