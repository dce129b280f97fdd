"""The commands."""

import json
from typing import Annotated

import typer
from typer import Option

import avdialog
from avdialog.base.progress import escape_unprintable
from avdialog.base.signals import stop_signals
from avdialog.cli import compare, leaderboard, options, report, review, sweep
from avdialog.cli import leaderboard as publish
from avdialog.cli import review as mine
from avdialog.cli.data import data_app
from avdialog.cli.output import BAD_INPUT, INCOMPLETE, handle_errors, print_reports

app = typer.Typer(
    help="Evaluate models that see, hear and talk.",
    add_completion=False,
    no_args_is_help=True,
    # Rich's help takes 0.2 s to import, and its tracebacks can print local variables.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(data_app, name="data")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"avdialog {avdialog.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    context: typer.Context,
    benchmark: options.Benchmark,
    model: Annotated[str, Option(metavar="M", help="A spec such as openai:NAME, or a TOML file.")],
    out: Annotated[str, Option(metavar="RUN", help="The run's folder.")],
    data: options.Data = None,
    judge: options.Judge = None,
    user: Annotated[
        str | None, Option(metavar="M", help="The simulated user; without it, scripts are played.")
    ] = None,
    voice: Annotated[
        str | None,
        Option(metavar="V", help="Who speaks in a default suite and for the user, such as espeak."),
    ] = None,
    tasks: options.Tasks = None,
    only: Annotated[
        str | None, Option(metavar="A,B", help="Only items of these difficulties and subtasks.")
    ] = None,
    limit: options.Limit = None,
    repeats: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Trials of each item to pool; default the run's, or 1."),
    ] = None,
    concurrency: options.Concurrency = None,
    max_cost: options.MaxCost = None,
    cache: Annotated[bool, Option("--cache", help="Share replies with other runs.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the first request and estimate the total.")
    ] = False,
    drop: Annotated[
        str | None, Option(metavar="audio|video", help="Withhold all sound, or all pictures.")
    ] = None,
    rules: options.Rules = None,
    prompts: Annotated[
        str | None, Option(metavar="FILE", help="Your prompts, or a clone of the official code.")
    ] = None,
    paper: Annotated[bool, Option("--paper", help="Use the paper's settings.")] = False,
    pairs: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Put a benchmark to a model. Repeat the command to resume."""
    with handle_errors(), stop_signals(pass_on=False):
        result = avdialog.run(
            benchmark,
            model,
            out,
            data=data,
            judge=judge,
            user=user,
            voice=voice,
            tasks=tasks,
            only=only,
            limit=limit,
            repeats=repeats,
            max_cost=max_cost,
            cache=cache,
            dry_run=dry_run,
            drop=drop,
            distributed=bool(context.obj),
            concurrency=concurrency,
            rules=rules,
            prompts=prompts,
            paper=paper,
            settings=options.settings(pairs),
        )
    if result:  # Of several processes, only the first reports.
        print_reports({out: result}, as_json)


@app.command(name="judge")
def judge_(
    context: typer.Context,
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run, or a leaderboard's results.")],
    judge: options.Judge = None,
    data: Annotated[
        str | None,
        Option(
            metavar="DATA", help="The run's data, if it has moved; or a leaderboard's references."
        ),
    ] = None,
    tasks: options.Tasks = None,
    limit: options.Limit = None,
    concurrency: options.Concurrency = None,
    max_cost: options.MaxCost = None,
    pairs: options.Set = None,
    benchmark: options.BenchmarkFile = None,
    as_json: options.Json = False,
) -> None:
    """Judge a stored run again, without asking the model; or every entry of a leaderboard."""
    if leaderboard.is_board(run):
        from avdialog.runs.shards import Shard

        if context.obj and Shard.from_launcher().index:  # or each process would pay for them all
            return
        more = {"concurrency": concurrency, "max_cost": max_cost}
        leaderboard.judge_entries(
            run, data, judge, pairs, benchmark, bool(tasks or limit or as_json), **more
        )
        return
    with handle_errors(), stop_signals(pass_on=False):
        result = avdialog.judge(
            run,
            judge,
            data=data,
            tasks=tasks,
            limit=limit,
            concurrency=concurrency,
            max_cost=max_cost,
            settings=options.settings(pairs),
            benchmark=benchmark,
            distributed=bool(context.obj),
        )
    if result:
        print_reports({run: result}, as_json)


@app.command()
def score(
    benchmark: options.Benchmark,
    predictions: Annotated[str, Option(metavar="PATH", help="The replies: a folder or a file.")],
    data: options.Data = None,
    judge: options.Judge = None,
    out: Annotated[str | None, Option(metavar="RUN", help="Keep the result as a run.")] = None,
    tasks: options.Tasks = None,
    concurrency: options.Concurrency = None,
    rules: options.Rules = None,
    prompts: Annotated[
        str | None,
        Option(metavar="dataset", help="Say that the model was given the built dataset's rows."),
    ] = None,
    drop: Annotated[
        str | None, Option(metavar="audio|video", help="With --prompts: what it was not given.")
    ] = None,
    pairs: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Score replies that were made elsewhere."""
    with handle_errors(), stop_signals(pass_on=False):
        result = avdialog.score(
            benchmark,
            data,
            predictions,
            judge=judge,
            out=out,
            tasks=tasks,
            concurrency=concurrency,
            rules=rules,
            prompts=prompts,
            drop=drop,
            settings=options.settings(pairs),
        )
    print_reports({predictions: result}, as_json)


app.command()(sweep.sweep)
app.command()(report.report)
app.command()(compare.compare)
app.command()(leaderboard.submit)
app.command()(leaderboard.leaderboard)
app.command()(leaderboard.seal)
app.command()(publish.publish)
app.command()(mine.mine)
app.command()(review.review)
app.command()(review.agreement)
app.command()(review.experts)


@app.command()
def demo(
    quick: Annotated[
        bool, Option("--quick", help="Only a random guesser, so that nothing is downloaded.")
    ] = False,
    out: Annotated[str, Option(metavar="DIR", help="Where to keep it.")] = "avdialog-demo",
    seed: Annotated[int, Option(metavar="N", min=0, help="The seed of the items.")] = 0,
) -> None:
    """Run small real models on four benchmarks, with and without the sound or picture."""
    with handle_errors():
        from avdialog.cli.demo import demo, demo_page
        from avdialog.cli.demo_table import demo_lines

        rows = list(demo(out, quick=quick, seed=seed))
        page = demo_page(rows, out)
    print("\n".join(["", *demo_lines(rows, quick=quick)]))
    print(escape_unprintable(f"\nOpen this page to see each item:\n{page}"))
    if not all(each.result.complete for row in rows for each in row.measurements):
        raise typer.Exit(INCOMPLETE)


@app.command()
def doctor(
    model: Annotated[
        str | None, Option(metavar="M", help="Also send this model up to 12 small probes.")
    ] = None,
    judge: Annotated[
        str | None, Option(metavar="M", help="Also have this judge rate up to 234 planted replies.")
    ] = None,
    out: options.VerdictFolder = None,
    concurrency: options.Concurrency = None,
    max_cost: options.MaxCost = None,
    as_json: options.Json = False,
) -> None:
    """Check this machine, whether a model really hears and sees, and whether a judge can judge."""
    with handle_errors():
        from avdialog.cli.doctor import doctor

        store = None
        if judge or out or concurrency or max_cost is not None:
            from avdialog.annotation.verdict_store import open_store

            store = open_store(judge, "planted", out, max_cost, concurrency)
        found, checked = list(doctor(model)), None
    if not as_json:
        for each in found:
            print(escape_unprintable(f"{each.what:14} {each.outcome:9} {each.evidence}".strip()))
    if store:
        with handle_errors(), stop_signals(pass_on=False):
            from avdialog.annotation.planted.check import check_judge

            checked = check_judge(store)
    if as_json:
        print(json.dumps({"checks": list(map(vars, found)), "planted": checked}, indent=2))
    elif checked:
        print(f"\n{checked}")
    if any(each.bad for each in found) or (checked and checked["passed"] is False):
        raise typer.Exit(BAD_INPUT)
    if checked and not checked["complete"]:
        raise typer.Exit(INCOMPLETE)


@app.command(name="list")
def list_(
    benchmark: Annotated[
        str | None, typer.Argument(help="Describe this benchmark's tasks, metrics and settings.")
    ] = None,
) -> None:
    """Name the benchmarks, models, dataset scripts and metrics."""
    with handle_errors():
        from avdialog.cli.listing import describe, listing

        sections = describe(benchmark) if benchmark else listing()
    blocks = ("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)
    print(escape_unprintable("\n\n".join(blocks)))
