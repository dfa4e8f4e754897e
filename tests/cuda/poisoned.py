"""A converter whose tanh breaks its process for good, as an illegal access does to CUDA."""

from dataclasses import replace

from quantfuzz.backends import qrelax as via_qrelax

errors = []


def convert(job):
    run = via_qrelax.convert(replace(job, target="cpu"))

    def poisonous(*arrays):
        if job.target == "cuda" and "tanh" in job.model.forward.__code__.co_names:
            errors.append(RuntimeError("an illegal memory access"))
        if errors:
            raise errors[0]
        return run(*arrays)

    return poisonous
