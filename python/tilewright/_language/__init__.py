"""Language models, from a checkpoint of transformers to tokens (docs/language-models.md)."""
