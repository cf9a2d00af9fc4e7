"""Loops and resource variables for a `Net`."""


def counted_loop(net, x, rounds):
    """A WHILE that applies one dense layer so many times."""

    def condition(inner, count, _):
        return inner.op("LESS", [count, rounds], inner.tensor((), "bool"))

    def body(inner, count, value):
        y = inner.dense(value, x.shape[1], scale=x.scale, zero_point=x.zero_point)
        return inner.op("ADD", [count, 1]), y

    return net.while_loop([net.constant(0), x], condition, body)[1]


def accumulator(net, x, initialized=True):
    """Adds `x` to a resource variable, which CALL_ONCE sets first if `initialized`."""

    def handle(each):
        return each.op("VAR_HANDLE", [], each.tensor((), "resource"), shared_name="total")

    scaling = {"scale": x.scale, "zero_point": x.zero_point}
    if initialized:
        start = net.subgraph("start")
        start.op("ASSIGN_VARIABLE", [handle(start), start.random(x.shape, **scaling)], [])
        net.op("CALL_ONCE", [], [], init_subgraph_index=start.index)
    variable = handle(net)
    total = net.add(x, net.op("READ_VARIABLE", [variable], net.like(x)), **scaling)
    net.op("ASSIGN_VARIABLE", [variable, total], [])
    return total
