"""The interpreters that npuc is checked against: TFLite Micro, and LiteRT's reference kernels.

`tflm` and `litert` take a model's bytes and a list of calls, each a list of input arrays, and give
each call's outputs. They run in a process of their own, since either may abort on a model that it
dislikes, and raise `Refused` if it fails in any way.
"""

import atexit
import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np


class Refused(Exception):
    """The interpreter could not run the model."""


def tflm(model, calls, tensors=None):
    """With `tensors`, a list of positions in the first subgraph, those stand for the outputs."""
    return _WORKER.ask("_tflm", bytes(model), calls, tensors)


def litert(model, calls, tensors=None, signature=None):
    """With a `signature`, each call's inputs and outputs are dictionaries by name."""
    return _WORKER.ask("_litert", bytes(model), calls, tensors, signature)


def oracle(model, calls):
    """TFLite Micro's outputs or, if it refuses the model, those of `by_operator`."""
    try:
        return tflm(model, calls)
    except Refused:
        return [by_operator(model, inputs) for inputs in calls]


def by_operator(model, inputs):
    """Run a stateless model an operator at a time, in LiteRT only where TFLite Micro refuses.

    The two round some operators differently, so LiteRT alone is not the specification.
    """
    from npuc.tflite import read_model

    function = read_model(bytes(model), "model").main
    known = dict(zip(function.params, inputs, strict=True))
    for op in function.ops:
        operands = list(dict.fromkeys(value for value in op.operands if value.data is None))
        single, call = _alone(op, operands), [known[value] for value in operands]
        try:
            (results,) = tflm(single, [call])
        except Refused:
            (results,) = litert(single, [call])
        known.update(zip(op.outputs, results, strict=True))
    return [known.get(value, value.data) for value in function.results]


def _alone(op, params):
    from npuc.ir import Function, Module
    from npuc.tflite import write_model

    function = Function("main", params, list(op.outputs), [replace(op)])
    return write_model(Module("single", [function]))


def _tflm(model, calls, tensors):
    from tflite_micro.python.tflite_micro import runtime

    from npuc.tflite import read_model

    module = read_model(model, "model")
    values = {
        value
        for each in module.functions
        for op in each.ops
        for value in (*op.operands, *op.outputs)
    }
    arena = 2 * sum(value.type.size_bytes + 512 for value in values) + (4 << 20)
    config = runtime.InterpreterConfig(int(tensors is not None))
    interpreter = runtime.Interpreter.from_bytes(model, None, arena, config)
    results = []
    for inputs in calls:
        for position, array in enumerate(inputs):
            interpreter.set_input(np.array(array, order="C"), position)
        interpreter.invoke()
        if tensors is None:
            outputs = map(interpreter.get_output, range(len(module.main.results)))
        else:
            outputs = (interpreter.GetTensor(position, 0)["tensor_data"] for position in tensors)
        results.append([np.array(output) for output in outputs])
    return results


def _litert(model, calls, tensors, signature):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=model,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=tensors is not None,
    )
    if signature is not None:
        runner = interpreter.get_signature_runner(signature)
        return [runner(**inputs) for inputs in calls]
    interpreter.allocate_tensors()
    if tensors is None:
        tensors = [details["index"] for details in interpreter.get_output_details()]
    results = []
    for inputs in calls:
        for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        results.append([interpreter.get_tensor(position) for position in tensors])
    return results


class _Worker:
    """A child process that answers pickled requests, and is replaced when it dies."""

    def __init__(self):
        self._process = None
        atexit.register(self._stop)

    def ask(self, *request):
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            failure, answer = pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            raise Refused(f"the interpreter died with status {self._stop()}") from None
        if failure:
            raise Refused(failure)
        return answer

    def _stop(self):
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        process.communicate()
        return process.returncode


def _serve():
    # The interpreters print, so the answers need a channel of their own.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while sys.stdin.buffer.peek(1):
        name, *arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = None, globals()[name](*arguments)
        except (RuntimeError, ValueError) as error:
            answer = repr(error), None
        pickle.dump(answer, answers)
        answers.flush()


_WORKER = _Worker()

if __name__ == "__main__":
    _serve()
