"""The general tracker, which follows the mask of any thing with a pretrained model."""
