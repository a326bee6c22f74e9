"""What the encoder reads and learns, from the table's sizes alone."""

from dataclasses import replace

import numpy as np

from keras_sam.features.encoder.architecture import Architecture
from keras_sam.training.budget import Encoder, budget_for

SIZES = Architecture(30_522, 384, 6, 12, 1536, 256, 1e-12, 101, 102, "mean", True)
SHALLOW = Encoder("shallow", "shallow", None, SIZES)
DEEP = Encoder("deep", "deep", None, replace(SIZES, depth=12))


def budget(effort, rows, *pieces):
    counts = np.tile(pieces, (50, 1))
    return budget_for(effort, counts, rows, rows, [rows // 4] * 4, [SHALLOW, DEEP])


def first(*arguments):
    return budget(*arguments).readings[0]


def test_more_text_gets_fewer_passes_then_fewer_pieces_then_no_encoder():
    assert first("normal", 200, 20).passes > first("normal", 20_000, 20).passes > 0
    assert first("normal", 4000, 500).max_tokens == 4_000_000 // (4000 * 6) - 2
    assert first("normal", 200, 500).max_tokens == 254
    assert budget("normal", 50_000, 150) is None
    assert (first("best", 500_000, 150).tuned_blocks, first("best", 500_000, 150).passes) == (3, 1)


def test_the_deeper_encoder_is_tried_only_where_it_is_affordable():
    assert [each.encoder for each in budget("normal", 200, 20).readings] == [SHALLOW, DEEP]
    assert [each.encoder for each in budget("normal", 20_000, 20).readings] == [SHALLOW]


def test_blocks_are_dropped_only_beside_many_examples_of_most_classes():
    def depths(rows, shares=(1, 1, 1, 1), effort="normal", encoders=(SHALLOW, DEEP)):
        classes = [rows * share // sum(shares) for share in shares]
        found = budget_for(effort, np.full((50, 1), 15), rows, rows, classes, encoders)
        assert not any(each.depth for each in found.untuned().readings)
        return [each.depth for each in found.readings]

    whole = [None, None]
    assert depths(3000) == depths(10_000, [1] * 20) == depths(5000, [50, 49, 1]) == [4, 8]
    assert depths(2000, [1, 1]) == depths(10_000, [1] * 77) == depths(3000, effort="best") == whole
    assert depths(10_000, [97, 3]) == depths(10_000, [94, 2, 2, 2]) == whole
    assert depths(10_000, []) == whole  # a number
    by_first_token = replace(DEEP, sizes=replace(DEEP.sizes, pooling="first"))
    assert depths(3000, encoders=[by_first_token]) == [None]


def test_tuning_samples_only_the_longest_cells_unless_rows_are_many():
    def tokens(rows):
        lengths = np.arange(101)[:, None]
        return budget_for("normal", lengths, rows, rows, [], [SHALLOW]).readings[0].tuned_tokens

    assert (tokens(400), tokens(6000)) == (80, 32)


def test_few_rows_tune_more_blocks_of_a_deep_encoder_in_fewer_passes():
    def tunings(rows):
        return [(each.tuned_blocks, each.passes) for each in budget("normal", rows, 20).readings]

    assert tunings(200) == [(3, 4), (6, 2)] and tunings(1500) == [(3, 2), (3, 2)]


def test_quick_keeps_the_encoder_and_leaves_it_untuned():
    assert not budget("quick", 424, 300).tunes and not budget("quick", 4000, 300).tunes
    assert budget("normal", 424, 300).tunes and not budget("normal", 424, 300).untuned().tunes


def test_the_order_of_the_columns_changes_nothing():
    assert budget("normal", 4000, 500, 10) == budget("normal", 4000, 10, 500)


def test_fewer_unlabelled_rows_are_read_when_they_are_long():
    assert budget("normal", 200, 15).pool >= 6000 > budget("normal", 200, 200).pool > 500


def test_fewer_pieces_are_tried_only_for_long_texts():
    assert budget("normal", 200, 20).short_tokens is None
    assert budget("normal", 200, 240).short_tokens == 80
