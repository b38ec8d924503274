"""`hybrid-decoder`: the built-in phrase-based decoder, behind Moses's command line."""

from importlib.metadata import version

import click

from moses_bridge.core.errors import InputError
from moses_bridge.decoding.builtin.switches import SYSTEM_SWITCHES, DecoderSettings
from moses_bridge.decoding.flags import divide_flags, parse_switches, with_switches
from moses_bridge.formats.ini.moses_ini import MosesIni, Switch
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from phrase_scorer.cli.running import reporting

_HELP = """\
Usage: hybrid-decoder -f moses.ini [SWITCHES] < input > translations

  Translate tokenised text with a phrase-based Moses system, without Moses.
  Each line of standard input is answered as it arrives.
  Switches take one dash or two, and override the ini's sections of the same name.
  The first run takes longer, because it compiles the search.

Files:
  -f, -config FILE                 The moses.ini.
  -i, -input-file FILE             The text to translate.  [default: standard input]
  -encoding NAME                   Encoding of the text and the models.  [default: utf-8]
  -max-words N                     Refuse longer sentences.  [default: 1000]
  -index MODE                      Which text models get an index, for a quick start:
                                   auto (large ones), always, existing (write none)
                                   or never (read none).  [default: auto]
  -index-dir DIR                   Where indexes go.  [default: beside the models]

Markup:
  -xi, -xml-input MODE             exclusive, inclusive, constraint, ignore or
                                   pass-through.  [default: pass-through]
  -xb, -xml-brackets '{{ }}'       Brackets for tags, in place of < and >.
  -mp, -monotone-at-punctuation    Put walls around punctuation.

Weights:
  -show-weights                    Print the features and their weights, and exit.
  -weight-overwrite 'LM0= 0.5 ...' Replace weights; an x keeps the ini's value.
  -feature-overwrite 'NAME KEY=V'  Change a feature. -feature-add, -weight-add and
                                   -feature-name-overwrite also work as in Moses.

Search:
  -search-algorithm N              0 for stack search, 1 for cube pruning.  [default: 0]
  -s, -stack N                     Hypotheses kept per stack; 0 for all.  [default: 200]
  -b, -beam-threshold P            Prune below P times the best probability.  [default: 1e-5]
  -cbp, -cube-pruning-pop-limit N  Hypotheses tried per stack.  [default: 1000]
  -dl, -distortion-limit N         0 for monotone, -1 for none.  [default: -1]
  -max-phrase-length N             Longest source phrase.  [default: 20]
  -max-trans-opt-per-coverage N    Most translations of one span.  [default: 5000]
  -du, -drop-unknown               Delete unknown words that hold no digit.
  -th, -threads N                  CPU threads.  [default: all]

Output:
  -n-best-list FILE N [distinct]   Write the N best translations, with their features.
  -n-best-factor N                 Paths tried per distinct translation.  [default: 20]
  -start-translation-id N          The first sentence's id in the list.  [default: 0]
  -include-segmentation-in-n-best  Add a field such as 0-1=0 2=1-2.
  -print-alignment-info-in-n-best  Add a field such as 0-0 2-1.
  -t, -report-segmentation         Follow each phrase by its source span, as |0-1|.
  -print-alignment-info            Follow each translation by ||| and its word links.
  -alignment-output-file FILE      Write each translation's word links.
  -mu, -mark-unknown               Mark copied words with -unknown-word-prefix TEXT
                                   [default: UNK] and -unknown-word-suffix TEXT.
  -quiet, -v 0                     Print only warnings and errors.
  -version                         Show the version and exit.
  -h, -help                        Show this message and exit."""

# The switches that the command reads itself. The others go to the decoder.
_FOR_COMMAND = ("config", "encoding", "index", "index-dir", "max-words", "quiet", "show-weights")


class _MosesCommand(click.Command):
    """Leaves the arguments alone: click cannot parse switches that take any number of values."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.params["arguments"] = args
        return []

    def get_help(self, ctx: click.Context) -> str:
        return _HELP


@click.command("hybrid-decoder", cls=_MosesCommand)
def main(arguments: list[str]) -> None:
    with reporting(quiet=True):
        switches = parse_switches(arguments)
        if "help" in switches:
            return click.echo(_HELP)
        if "version" in switches:
            return click.echo(f"hybrid-decoder, version {version('phrase-scorer')}")
        if "config" not in switches:
            raise InputError("no moses.ini is given", cure="Give -f FILE, or see --help.")
        given = {name: switches.pop(name) for name in _FOR_COMMAND if name in switches}
        options = _read_options(given)
        ini = MosesIni.read(given["config"].text(), options)
        settings = DecoderSettings.of(ini, switches)
        quiet = _is_set(given, "quiet") or not settings.verbose
        _, flags = divide_flags(arguments, _FOR_COMMAND)
        show_weights = _is_set(given, "show-weights") or bool(ini.settings("show-weights"))
        index = given["index"].text() if "index" in given else "auto"
        index_dir = given["index-dir"].text() if "index-dir" in given else None
    with reporting(quiet):
        if show_weights:
            from moses_bridge.decoding.builtin.system import System

            system = System(with_switches(ini, flags, SYSTEM_SWITCHES), settings.weight_overwrite)
            return click.echo("\n".join(system.shown_weights()))

        from moses_bridge.decoding.builtin.decoder import BuiltinDecoder

        decoder = BuiltinDecoder(
            ini,
            flags=flags,
            encoding=options.encoding,
            max_words=options.max_words,
            index=index,
            index_dir=index_dir,
        )
        return decoder.translate_file()


def _is_set(switches: dict[str, Switch], name: str) -> bool:
    return name in switches and switches[name].boolean()


def _read_options(switches: dict[str, Switch]) -> ReadOptions:
    encoding, max_words = switches.get("encoding"), switches.get("max-words")
    return ReadOptions(
        encoding.text() if encoding else DEFAULT_READING.encoding,
        max_words.integer(1) if max_words else DEFAULT_READING.max_words,
    )
