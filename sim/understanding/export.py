"""Writes a trained network as one quantised ONNX file that holds its vocabulary."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from sim.understanding.network import TurnNetwork


def export_onnx(network: TurnNetwork, vocabulary: Sequence[str], output: Path) -> None:
    length = torch.export.Dim("length", max=len(network.positions))
    program = torch.onnx.export(
        network,
        (torch.ones(1, 8, dtype=torch.long), torch.ones(1, 8, dtype=torch.long)),
        input_names=["ids", "shapes"],
        output_names=["act_logits", "tag_logits"],
        dynamic_shapes=({1: length}, {1: length}),
        verbose=False,
    )
    model = program.model_proto
    # The exporter records source paths in each node, and shapes that the quantiser contradicts.
    del model.graph.value_info[:]
    for item in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output):
        del item.metadata_props[:]
    layer_products = [
        node.name
        for node in model.graph.node
        if node.op_type == "MatMul" and "tag_logits" not in _find_consumer_outputs(model, node)
    ]
    piece_lookups = [node.name for node in model.graph.node if "pieces.weight" in node.input]
    # Seven-bit weights cannot saturate AVX2's 16-bit sums, so every CPU gives the same products.
    quantize_dynamic(
        model,
        output,
        nodes_to_quantize=[*layer_products, *piece_lookups],
        weight_type=QuantType.QInt8,
        per_channel=True,
        reduce_range=True,
    )
    model = onnx.load(output)
    onnx.helper.set_model_props(model, {"vocabulary": "\n".join(vocabulary)})
    onnx.save(model, output)


def _find_consumer_outputs(model: onnx.ModelProto, node: onnx.NodeProto) -> list[str]:
    consumers = (other for other in model.graph.node if node.output[0] in other.input)
    return [name for consumer in consumers for name in consumer.output]
