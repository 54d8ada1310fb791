"""SAM 2, which segments a thing in each frame of a video from its memory of earlier frames."""

from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from waylog.errors import UnavailableError
from waylog.models.hub import model_folder
from waylog.models.pretrained import model_type, translate_load_errors

SIDE = 224
"""The side of the pictures that it gets. It was trained at 1,024, which costs thirty times as much. At 160 it
takes a gripper for the block in it."""
MEMORY_FRAMES = 3
"""The first frame and the latest two."""
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
BOX_CORNERS = [2, 3]
"""The labels that make two points of a prompt the corners of a box."""


class Sam:
    """A SAM 2 model by name, set up for small square pictures. It runs on a GPU if there is one."""

    side = SIDE

    def __init__(self, name: str) -> None:
        if (kind := model_type(name)) != "sam2_video":
            raise UnavailableError(f"The tracker must be a SAM 2 model, and {name} is of the type {kind}.")
        folder = model_folder(name)
        with translate_load_errors(name):
            config: Any = transformers.Sam2VideoConfig.from_pretrained(folder)
            config.image_size = config.prompt_encoder_config.image_size = SIDE
            config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
            config.memory_attention_rope_feat_sizes = config.vision_config.backbone_feature_sizes[-1]
            model: Any = transformers.Sam2VideoModel.from_pretrained(
                folder, config=config, use_safetensors=True, local_files_only=True
            )
            model.num_maskmem = MEMORY_FRAMES
            self._model = model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu")

    def new_memory(self, box: NDArray[Any]) -> "SamMemory":
        """Return a memory for the thing that has this box, as two corners, in the first picture to come."""
        return SamMemory(self._model, box)


class SamMemory:
    """What SAM 2 remembers of one thing. It keeps only the pictures that it is told to."""

    def __init__(self, model: Any, box: NDArray[Any]) -> None:
        self._model, self._kept = model, 0
        places = dict.fromkeys(("inference_device", "inference_state_device"), model.device)
        self._session: Any = transformers.Sam2VideoInferenceSession(**places, dtype=model.dtype)
        prompt = {
            "point_coords": torch.tensor(box[None, None], dtype=model.dtype),
            "point_labels": torch.tensor([[BOX_CORNERS]]),
        }
        self._session.add_point_inputs(self._session.obj_id_to_idx(0), 0, prompt)
        self._session.obj_with_new_inputs = [0]

    def segment(self, picture: NDArray[np.uint8]) -> tuple[NDArray[np.float32], float]:
        """Return the logits of the thing's mask, at a quarter of the picture's size, and of its presence."""
        pixels = ((torch.from_numpy(picture) / 255 - MEAN) / DEVIATION).permute(2, 0, 1)
        self._session.cache.clear_all()  # A picture that was not kept had the same index.
        output = self._model(self._session, frame_idx=self._kept, frame=pixels)
        return output.pred_masks[0, 0].cpu().numpy(), float(output.object_score_logits)

    def keep(self) -> None:
        """Remember the latest picture and its mask, and forget one that is too old to be used."""
        session = self._session
        self._kept += 1
        session.processed_frames.clear()
        for by_frame in (
            session.output_dict_per_obj[0]["non_cond_frame_outputs"],
            session.frames_tracked_per_obj[0],
        ):
            by_frame.pop(self._kept - self._model.config.max_object_pointers_in_encoder, None)
