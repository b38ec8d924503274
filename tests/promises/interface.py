"""Today's interface, in the terms of tests/frozen/interface-1.json."""

import inspect
from importlib.metadata import entry_points
from pathlib import Path

import click

import phrase_scorer
from tests.promises.support import FROZEN, unpack

_VALUES = {"Int": "integer", "IntRange": "integer", "Float": "number", "FloatRange": "number"}


def parameters(function):
    """`name` or `name=default`: in order those that may be given by position, then the others."""
    found = {"positional": [], "keyword": []}
    for name, parameter in inspect.signature(function).parameters.items():
        if name == "self" or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        text = f"/{name}" if parameter.kind is parameter.POSITIONAL_ONLY else name
        if parameter.default is not parameter.empty:
            text += f"={_spelling(parameter.default)}"
        found["keyword" if parameter.kind is parameter.KEYWORD_ONLY else "positional"].append(text)
    return found


def _spelling(default):
    """A repr that does not change when `ReadOptions` gains a field."""
    return "ReadOptions()" if default == phrase_scorer.ReadOptions() else repr(default)


def objects():
    """An instance of each public class, and what the calls return, made in the working folder."""
    api, model = phrase_scorer, FROZEN / "models-1" / "phrase"
    unpack("tuning-work-2")
    Path("table").write_text("the cat ||| le chat ||| 0.5\n")
    Path("faulty").write_text("the cat ||| le chat ||| 0.5\nthe dog ||| le chien ||| x\n")
    Path("source").write_text("the cat\n")
    Path("target").write_text("le chat\n")
    Path("nbest").write_text("0 ||| le chat ||| LM0= -1 ||| -1\n0 ||| chat ||| LM0= -2 ||| -2\n")
    scorer, decoder = api.load_scorer(model), api.BuiltinDecoder("moses.ini", threads=1)
    evaluation = api.evaluate(["dev.en"], ["dev.fr"])
    return {
        "BuiltinDecoder": decoder,
        "InputError": api.InputError("a cause"),
        "LanguageModelScorer": api.LanguageModelScorer("lm.arpa.gz", "Ngram0"),
        "Optimiser": api.Optimiser(),
        "ReadOptions": api.ReadOptions(),
        "Scorer": api.Scorer,
        "Weights": api.Weights({"LM0": [0.5]}),
        "BuiltinDecoder.decode()[0][0]": next(iter(decoder.decode([("a",)])))[0],
        "check_file()[0]": api.check_file("faulty")[0],
        "evaluate()": evaluation,
        "evaluate().systems[0]": evaluation.systems[0],
        "evaluate().systems[0].scores['BLEU']": evaluation.systems[0].scores["BLEU"],
        "load_scorer()": scorer,
        "load_scorer().unknown_counter()": scorer.unknown_counter("Unknown0"),
        "rescore_nbest()": api.rescore_nbest("nbest", "source", [scorer], output="rescored"),
        "score_table()": api.score_table("table", models=model, threads=1),
        "score_text()": api.score_text(model, source="source", target="target", threads=1),
        "tune_lists()": api.tune_lists(["nbest"], ["target"]),
        "tune_system()": api.tune_system("moses.ini", "dev.en", ["dev.fr"], output="o", rounds=1),
    }


def command(name):
    """The click command behind a program, or behind `program subcommand`."""
    program, *subcommands = name.split()
    found = entry_points(group="console_scripts")[program].load()
    for subcommand in subcommands:
        found = found.get_command(click.Context(found), subcommand)
    return found


def options(name):
    """The traits of each option, under its spellings. Arguments go by position, as `#1`."""
    found, position, main = {}, 0, command(name)
    for parameter in main.get_params(click.Context(main, **main.context_settings)):
        traits = _traits(main, parameter)
        if isinstance(parameter, click.Argument):
            position += 1
            found[f"#{position}"] = traits
        else:
            found[" ".join(sorted(parameter.opts))] = traits
            if parameter.secondary_opts:
                found[" ".join(sorted(parameter.secondary_opts))] = traits | {"negates": True}
    return found


def _traits(main, parameter):
    info = parameter.to_info_dict()
    kind, is_flag = info["type"], info.get("is_flag")
    default = list(info["default"]) if isinstance(info["default"], tuple) else info["default"]
    is_plain_flag = is_flag and not parameter.secondary_opts
    traits = {
        "takes": "nothing" if is_flag else _VALUES.get(kind["param_type"], "text"),
        "required": parameter.required or None,
        "repeatable": parameter.multiple or parameter.nargs == -1 or None,
        "several_in_a_row": _takes_several(main, parameter) or None,
        "choices": list(kind.get("choices", ())) or None,
        "min": kind.get("min"),
        "max": kind.get("max"),
        "default": (default or None) if is_plain_flag else default,
    }
    return {trait: value for trait, value in traits.items() if value not in (None, [])}


def _takes_several(main, parameter):
    if not parameter.multiple:
        return False
    context = main.make_context(main.name, [parameter.opts[0], "a", "b"], resilient_parsing=True)
    return context.params.get(parameter.name) == ("a", "b")
