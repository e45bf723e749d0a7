"""The recipes in the manual, run as written, against AdamW with its weight decay set by hand."""

import re
from pathlib import Path

import pytest
import torch

pytestmark = pytest.mark.extended

PAGE = Path(__file__).parents[2] / "docs/how-to/own-loop.md"
STEPS = 8


def run_recipe(heading, **names):
    section = PAGE.read_text(encoding="utf-8").partition(f"## {heading}\n")[2]
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], names)


def by_hand(model, loss, undecayed):
    """The recipes' training, in a plain loop."""
    groups = [[], []]
    for name, parameter in model.named_parameters():
        groups[parameter.ndim == 1 or name.endswith(undecayed)].append(parameter)
    optimizer = torch.optim.AdamW([{"params": each} for each in groups], lr=1e-3, weight_decay=0)
    for step in range(STEPS):
        optimizer.param_groups[0]["weight_decay"] = 0.1 if 2 <= step < 6 else 0
        optimizer.zero_grad()
        loss(model).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return model


def assert_same(model, reference):
    # One update's decay moves a weight by a ten-thousandth of its size.
    torch.testing.assert_close(model.state_dict(), reference.state_dict(), rtol=1e-5, atol=1e-8)


def test_hugging_face(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    pytest.importorskip("accelerate")
    transformers = pytest.importorskip("transformers")
    config = transformers.LlamaConfig(
        vocab_size=8,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        tie_word_embeddings=True,
    )
    args = transformers.TrainingArguments(
        tmp_path,
        use_cpu=True,
        report_to="none",
        max_steps=STEPS,
        save_steps=4,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=2,
        lr_scheduler_type="constant",
    )
    tokens = torch.tensor([1, 2, 3, 4, 5])
    dataset = [{"input_ids": tokens, "labels": tokens}] * 2 * STEPS

    def network(seed):
        torch.manual_seed(seed)
        return transformers.LlamaForCausalLM(config)

    reference = by_hand(
        network(0), lambda m: m(tokens[None], labels=tokens[None]).loss, "embed_tokens.weight"
    )
    for model, checkpoint in ((network(0), None), (network(1), str(tmp_path / "checkpoint-4"))):
        run_recipe("Hugging Face's Trainer", model=model, args=args, dataset=dataset, checkpoint=checkpoint)
        assert_same(model, reference)


def test_lightning(tmp_path):
    lightning = pytest.importorskip("lightning")
    tokens, nn = torch.arange(4), torch.nn

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            torch.manual_seed(0)
            self.layers = nn.Sequential(nn.Embedding(4, 8), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 4))

        def training_step(self, batch):
            return nn.functional.cross_entropy(self.layers(batch), batch)

    reference = by_hand(Module(), lambda module: module.training_step(tokens), "0.weight")
    loader = torch.utils.data.DataLoader([tokens] * 8, batch_size=None)
    for checkpoint, epochs in ((None, 2), (None, 1), (tmp_path / "saved.ckpt", 2)):  # of 4 updates each
        trainer = lightning.Trainer(
            accelerator="cpu",
            max_epochs=epochs,
            accumulate_grad_batches=2,
            gradient_clip_val=1.0,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            default_root_dir=tmp_path,
        )
        run_recipe("Lightning", YourModule=Module, trainer=trainer, loader=loader, checkpoint=checkpoint)
        trainer.save_checkpoint(tmp_path / "saved.ckpt")
        if epochs == 2:
            assert_same(trainer.lightning_module, reference)
