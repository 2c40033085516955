"""Parts for Detectron2's registries. `class_dist.config` imports them, which registers them."""
