#!/usr/bin/env python3
"""Checks that `generate` writes the same greedy text as `transformers` does in float32.

It needs `pip install torch transformers`, and exits with 1 if any text differs.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPTS = [
    "The capital of France is",
    "Once upon a time, in a village by the sea,",
    "def fibonacci(n):\n",
    "<|im_start|>user\nWhy is the sky blue?<|im_end|>\n<|im_start|>assistant\n",
    "Größe, café, 日本語 🙂🎉: これは",
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=64, help="the most to add to each prompt")
    parser.add_argument("--program", help="a built `generate`; by default, Cargo runs it")
    options = parser.parse_args()
    manifest = str(Path(__file__).with_name("Cargo.toml"))
    cargo = ["cargo", "run", "--quiet", "--release", "--manifest-path", manifest, "--"]
    command = [options.program] if options.program else cargo
    command += ["--model", options.model, "--tokens", str(options.tokens)]

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
    ends = model.generation_config.eos_token_id
    ends = ends if isinstance(ends, list) else [ends]

    def expected(prompt: str) -> str:
        given = tokenizer(prompt, return_tensors="pt", return_token_type_ids=False)
        greedy = {"do_sample": False, "repetition_penalty": 1.0, "max_new_tokens": options.tokens}
        tokens = model.generate(**given, **greedy)[0].tolist()
        whole = tokens[:-1] if tokens[-1] in ends else tokens
        before, after = tokenizer.decode(
            [given["input_ids"][0].tolist(), whole], clean_up_tokenization_spaces=False
        )
        return f"{prompt}{after.removeprefix(before)}\n"

    equal = 0
    for prompt in PROMPTS:
        ours = subprocess.run(
            [*command, prompt], stdout=subprocess.PIPE, check=True
        ).stdout.decode()
        theirs = expected(prompt)
        print(f"same: {ours!r}" if ours == theirs else f"DIFFERS: {ours!r}\n   from: {theirs!r}")
        equal += ours == theirs
    print(f"{equal} of {len(PROMPTS)} texts are the same")
    return 0 if equal == len(PROMPTS) else 1


if __name__ == "__main__":
    sys.exit(main())
