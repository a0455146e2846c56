"""`svmcore compress`."""

import argparse

from ._console import write_facts
from ._input import add_data_options, check_output, read_data, read_model
from ._inspect import summary


def describe(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model file of svmcore or of LIBSVM")
    add_data_options(parser, training=False)
    add("-n", "--n-vectors", type=int, required=True, metavar="N", help="to keep")
    add("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    add("-j", "--jobs", type=int, metavar="THREADS", help="(all cores)")
    add("-q", "--quiet", action="store_true", help="no summary")


def run(arguments: argparse.Namespace) -> None:
    check_output(arguments, ("data", "model"))
    data, model = read_data(arguments, read_model(arguments.model))
    small = model.compress(arguments.n_vectors, data.X, n_jobs=arguments.jobs)
    small.save(arguments.output)
    if arguments.json or not arguments.quiet:
        facts = {"rows": len(data), "vectors_before": len(model.support)} | summary(small)
        write_facts(facts | {"model": arguments.output}, as_json=arguments.json)
