"""Standardizing and padding a batch in one pass."""

from howsaid.models.kernels.compiling import compile_entry_point
from howsaid.models.kernels.matrices import Array
from howsaid.models.kernels.vectors import (
    LANES,
    create_zeros,
    load_converted,
    load_masked,
    store_vector,
)


@compile_entry_point
def copy_scaled_sequences(
    output: Array,
    table: Array,
    offsets: Array,
    lengths: Array,
    mean: Array,
    scale: Array,
    padded_lengths: Array,
) -> None:
    """Fill `output` as `functional.gather_sequences` defines, for one model. `table` is flat.

    Masked stores are slow on AVX2, so a row's last vector overruns into the next row. `output`
    must have LANES spare elements at its end.
    """
    start, width = 0, output.shape[1]
    for index in range(len(lengths)):
        for step in range(padded_lengths[index]):
            for column in range(0, width, LANES):
                values = create_zeros()
                if step < lengths[index]:
                    values = load_converted(table, (offsets[index] + step) * width + column)
                    values = values - load_masked(mean, index, column)
                    values = values * load_masked(scale, index, column)
                store_vector(output, start + step, column, values)
        start += padded_lengths[index]
