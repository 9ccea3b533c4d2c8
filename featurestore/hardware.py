"""What this computer's processor can do."""

import torch


def has_fast_bfloat16() -> bool:
    """Without instructions for it torch emulates bfloat16, many times slower than float32."""
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
