"""The benchmark's model in PyTorch, with one token as one CUDA Graph.

It is written for speed, with far fewer kernels than `transformers` launches: stacked matrices,
PyTorch's fused normalisation and attention, residuals added by the product, and bfloat16
throughout. The token and the position stay on the device.

Arguments: FOLDER ROUNDS TOKEN... It prints each text's rate, and the logits after those tokens.
"""

import json
import sys
import time
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional


class Model:
    def __init__(self, folder: Path, capacity: int, device: str) -> None:
        config = json.loads((folder / "config.json").read_text())
        self.heads, self.kv_heads = config["num_attention_heads"], config["num_key_value_heads"]
        self.size, self.epsilon = config["head_dim"], config["rms_norm_eps"]
        weights = load_file(folder / "model.safetensors", device=device)
        self.embedding = weights["model.embed_tokens.weight"]
        self.final_gain = weights["model.norm.weight"]

        def stack(layer: int, *parts: str) -> Tensor:
            return torch.cat([weights[f"model.layers.{layer}.{part}.weight"] for part in parts])

        self.layers = [
            (
                stack(layer, "input_layernorm"),
                stack(layer, "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
                stack(layer, "self_attn.o_proj"),
                stack(layer, "post_attention_layernorm"),
                stack(layer, "mlp.gate_proj", "mlp.up_proj"),
                stack(layer, "mlp.down_proj"),
                self.embedding.new_zeros(2 * self.kv_heads, capacity, self.size),
            )
            for layer in range(config["num_hidden_layers"])
        ]

        self.places = torch.arange(capacity, device=device)
        steps = torch.arange(0, self.size, 2, device=device) / self.size
        angles = torch.outer(self.places, config["rope_theta"] ** -steps)
        self.cosines = torch.cat([angles.cos(), angles.cos()], 1).bfloat16()
        self.sines = torch.cat([-angles.sin(), angles.sin()], 1).bfloat16()
        self.token = torch.zeros(1, dtype=torch.long, device=device)
        self.position = torch.zeros_like(self.token)

    def normalise(self, x: Tensor, gain: Tensor) -> Tensor:
        return functional.rms_norm(x, gain.shape, gain, self.epsilon)

    def step(self) -> Tensor:
        """Replaces the token by the next, and returns the logits."""
        heads, kv_heads, size = self.heads, self.kv_heads, self.size
        x = self.embedding[self.token]
        cosines, sines = self.cosines[self.position], self.sines[self.position]
        mask = torch.where(self.places <= self.position, 0, -torch.inf).to(x.dtype)[None]
        for attention_gain, to_qkv, output, mlp_gain, gate_up, down, cache in self.layers:
            qkv = functional.linear(self.normalise(x, attention_gain), to_qkv).view(-1, size)
            turned = qkv[: heads + kv_heads]
            torch.addcmul(turned.roll(size // 2, 1) * sines, turned, cosines, out=turned)
            cache.index_copy_(1, self.position, qkv[heads:, None])
            # The heads that share keys stand as the queries of one head, so nothing is repeated.
            queries = qkv[:heads].view(1, kv_heads, -1, size)
            keys, values = cache[None].chunk(2, 1)
            blended = functional.scaled_dot_product_attention(queries, keys, values, mask)
            x.addmm_(blended.reshape(1, -1), output.T)
            gate, up = functional.linear(self.normalise(x, mlp_gain), gate_up).chunk(2, 1)
            x.addmm_(functional.silu(gate) * up, down.T)
        logits = functional.linear(self.normalise(x, self.final_gain), self.embedding)
        torch.argmax(logits, 1, out=self.token)
        self.position += 1
        return logits[0]


def main() -> None:
    folder, rounds, text = Path(sys.argv[1]), int(sys.argv[2]), [int(it) for it in sys.argv[3:]]
    model = Model(folder, len(text), "cuda")

    # A capture cannot contain the libraries' first calls.
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        model.step()
    with torch.cuda.graph(graph, stream=stream):
        logits = model.step()

    rates = []
    for _ in range(1 + rounds):
        model.position.zero_()
        model.token.zero_()
        start = time.perf_counter()
        for _ in text:
            graph.replay()
            model.token.item()
        rates.append(len(text) / (time.perf_counter() - start))

    model.position.zero_()
    for token in text:
        model.token.fill_(token)
        graph.replay()
    print(json.dumps({"rates": rates, "logits": logits.tolist()}))


if __name__ == "__main__":
    with torch.inference_mode():
        main()
