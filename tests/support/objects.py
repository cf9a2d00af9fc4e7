"""Model files as the schema's own objects, which share no code with npuc's reader and writer."""

import flatbuffers
from ai_edge_litert import schema_py_generated as schema


def unpacked(data):
    return schema.ModelT.InitFromPackedBuf(bytearray(data), 0)


def packed(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
