"""The finer settings of each part of the tracker. Each group is a table in a settings file."""

from typing import Annotated

from msgspec import Meta

from siamtrack.core.config import Config, Count, Natural, Positive, Share, Side, Weight

Context = Annotated[float, Meta(ge=0.2, le=10)]
LogOdds = Annotated[float, Meta(ge=-100, le=100)]


class DecisionSettings(Config, frozen=True):
    """When a target that matches poorly is still followed."""

    trace_share: Share = 0.3  # of `lost_threshold`: the score of a trace of a lost target, which is still followed
    trace_size_rate: Share = 0.3  # how fast the search's size follows a trace
    blank_frames: Count = 6  # without a trace, after which the target is gone, and a candidate must be confirmed
    recent_frames: Count = 25  # for which a loss is recent: distractors are remembered, and the target is near
    reach: Positive = 1.3  # how near at first, in sizes of the target
    reach_frames: Positive = 9.0  # in which that grows by one size. It grows with the square of the time
    smallest_side: Positive = 6.0  # of a box, in pixels. A first box that is smaller sets its own limit


class SearchSettings(Config, frozen=True):
    """The wider search for a target that matches poorly."""

    delay: Natural = 3  # frames before it starts, since most occlusions are shorter
    margin: Share = 0.25  # by which a candidate must beat the score of a poor match
    confirm_share: Share = 1 / 3  # of the score that is needed: from there, a candidate gets a second pass
    spacing: Annotated[float, Meta(ge=0.1, le=2)] = 0.7  # between windows, as a share of their side
    near_windows: Natural = 40  # for which the sweep moves along with the expected place
    eager_windows: Natural = 100  # after which a frame gets only one
    miniature_side: Annotated[float, Meta(ge=2, le=16)] = 7.0  # pixels across the target in the coarse search
    coarse_side: Annotated[int, Meta(ge=64, le=1024)] = 128  # such pixels across the area of one coarse search
    coarse_matches: Side = 3  # places kept from it


class PredictionSettings(Config, frozen=True):
    """The camera's motion and the target's."""

    cut_peak: Share = 0.35  # of the phase correlation. Under it, two frames have too little in common
    cut_colours: Share = 0.95  # the likeness of their colours that they need, if the peak is under twice that
    rate: Share = 0.4  # of the running averages
    momentum: Share = 0.7  # the share of its move across the picture that a target is expected to repeat
    lost_momentum: Share = 0.9  # the share of its own velocity that it keeps in each frame while it is lost
    slack: Weight = 1.5  # times the usual error and speed: how far out a prediction may go in each frame


class DistractorSettings(Config, frozen=True):
    """Look-alikes. Distances are in widths and heights of the target."""

    threshold: Share = 0.3  # the least score of one
    distance: Positive = 0.7  # its least distance from the target
    radius: Positive = 0.5  # within which a box is taken for it
    factor: Share = 0.05  # on its scores
    memory: Natural = 3  # passes for which one that is not seen again is remembered
    rejection_frames: Natural = 8  # for which one that the segmenter has refused is held back


class ColourSettings(Config, frozen=True):
    """The colours of the target and of its scene, which enter the score."""

    rate: Share = 0.1
    learn_threshold: Share = 0.4  # the least match, or a box that has slid off would learn the background
    same_scene: Positive = 0.15  # the distance between two views of one scene
    new_scene_penalty: Weight = 3.0  # log odds against the target being in a new scene. No clip can teach this prior


class PatchSettings(Config, frozen=True):
    """The patch that is followed while the network is skipped."""

    threshold: Share = 0.5  # the least match after which a patch is taken
    side: Annotated[int, Meta(ge=4, le=64)] = 20  # pixels, whatever the box's shape
    reach: Annotated[int, Meta(ge=1, le=16)] = 4  # such pixels by which it may leave its course


class AnchorSettings(Config, frozen=True):
    """The pixels that a box is held to while they do not change."""

    slow: Share = 0.02  # the move in one frame, in sizes of the target, under which a box is anchored
    retry_frames: Count = 8  # the least from one anchor to the next
    pass_interval: Count = 8  # held frames from one pass of the network to the next, which only notes look-alikes
    side: Annotated[int, Meta(ge=12, le=64)] = 24  # the most samples across, and the fewest pixels
    tolerance: Share = 0.02  # the share of their variance that may change
    largest_noise: Weight = 4.0  # in grey levels, after four pixels are averaged
    whiteness: Share = 0.6  # the least share of a change that must differ between neighbours, if it is to be noise
    largest_fade: Share = 0.3  # the share by which their contrast may change
    significance: Weight = 40.0  # times the noise: what a move must explain before the box makes it


class LearningSettings(Config, frozen=True):
    """How the template and the online classifiers learn."""

    first_template_share: Share = 0.75  # of what a gated update moves toward
    correction_share: Share = 0.3  # of the first template, which the latest correction takes
    first_frame_share: Share = 0.25  # of a classifier's training set, for ever: it limits drift
    ridge_penalty: Positive = 0.05
    ridge_emphasis: Weight = 6.0  # the extra weight of cells on the target, which are few
    ridge_steps: Side = 6
    attention_penalty: Positive = 0.1
    attention_rate: Share = 0.1  # of Adam on the first frame, as a share of the size of each set of weights
    attention_first_steps: Side = 10
    attention_joint_steps: Side = 60
    attention_steps: Side = 3


class RefinerSettings(Config, frozen=True):
    """How a model's refiner is used. Without `boxes`, it only gives masks."""

    boxes: bool = False  # whether it checks each candidate, and has a say in the box
    least_score: Share = 0.2  # of the network, for a candidate to be worth a look
    centre_weight: Share = 0.9  # its share in the box's centre
    size_weight: Share = 0.8  # and in its size
    largest_spread: Positive = 0.08  # of its box's sides in shares of the crop, at which those shares are halved
    same_bias: LogOdds = 2.0  # on its log odds that the object is the target, whose chance scales them too
    solo_frames: Natural = 0  # in a row, in which it may follow a steady target without the Siamese network
    solo_score: Share = 0.9  # the least score before such a frame
    solo_overlap: Share = 0.75  # the least of its box with the expected one
    mask_bias: LogOdds = 0.0  # on the logits of every mask


class SegmenterSettings(Config, frozen=True):
    """The segmenter's crop and memory, and how it is joined to the Siamese branch."""

    context: Context = 1.4  # added to the box's sides for the crop, times the root of its area
    prompt_context: Context = 0.6  # for a box that the user gave
    search_context: Context = 2.2  # while both branches are unsure
    smallest_window: Positive = 48.0  # pixels
    mask_bias: LogOdds = 0.7  # on the logits of every mask, which on so small a crop loses thin parts
    prompt_margin: Share = 0.1  # by which another reading of a box must beat that of the close crop
    click_tolerance: Share = 0.35  # the predicted IoU that is given up for a larger reading of one click
    memory_crops: Annotated[int, Meta(ge=1, le=6)] = 3  # recent ones, beside those that the user marked
    memory_spacing: Annotated[int, Meta(ge=1, le=100)] = 4  # each is renewed one time in this many of the one before
    sure_quality: Share = 0.4  # the predicted IoU from which a mask is used
    learn_quality: Share = 0.6  # and from which it is remembered, and may correct the Siamese branch
    continuity: Weight = 0.3  # the weight of a mask's overlap with the expected box, beside its predicted IoU
    largest_offset: Share = 0.05  # of the user's box from the first mask, in its sizes, that is carried along
    largest_growth: Positive = 1.8  # of the box's area in one pass, while the Siamese branch is sure
    box_weight: Share = 1.0  # the mask's share in the box of a large target, where the branches agree
    small_side: Weight = 16.0  # pixels: the size at which that share is halved, since a few pixels make a poor mask
    agreement: Share = 0.3  # the overlap at which they do
    correction_overlap: Share = 0.5  # under which the Siamese branch is put back on the mask
    override_odds: LogOdds = 2.0  # by which the segmenter's log odds must then exceed the Siamese branch's
    keep_odds: LogOdds = -1.5  # the least sum of both branches' log odds with which a target is kept
    resume_odds: LogOdds = 2.5  # and with which one that was lost is taken up
    # Of the score: a constant, each branch's log odds (the segmenter's first), and the overlap of their boxes.
    calibration: tuple[LogOdds, LogOdds, LogOdds, LogOdds] = (-2.0, 0.3, 0.53, 2.3)
    lost_score: Share = 0.17  # the most that is reported while the target is lost, and the least otherwise
    # For boxes alone:
    longest_skip: Natural = 8  # frames without the segmenter
    unsure_skip: Natural = 2  # and while it is unsure
    steady_match: Share = 0.75  # the correlation with the target as last segmented, above which a frame is skipped
    sudden_match: Share = 0.6  # under which the segmenter runs twice in a row
    steady_score: Share = 0.7  # the least score of the Siamese branch in a frame that is skipped
