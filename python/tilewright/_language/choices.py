"""The parts of the graphs that no model has a say in: they choose tokens, end rows, and start the state.

They are in ONNX's text syntax. Names that stay within a graph start with a capital, as none of PyTorch's exporter does.
"""

from collections.abc import Iterable, Mapping

import onnx

OPSET = 20
MOST_END_TOKENS = 32
LEAST_SCORE = -32
"""A token whose logarithm of probability lies further below the best one's is never drawn."""
SEARCH_ROUNDS = 12
"""Each gives two bits of a threshold between that and 0, and f32 holds 24."""


def _type(element: str, shape: Iterable[int]) -> str:
    extents = ", ".join(map(str, shape))
    return f"{element}[{extents}]" if extents else element


def _constant(name: str, element: str, values: float | list[float], shape: Iterable[int] = ()) -> str:
    listed = ", ".join(map(str, values if isinstance(values, list) else [values]))
    return f"{name} = Constant<value = {_type(element, shape)} {{{listed}}}>()\n"


def _range(name: str, count: int) -> str:
    return _constant(f"{name}End", "int32", count) + f"{name} = Range(Zero, {name}End, One)\n"


def _shape(name: str, shape: Iterable[int]) -> str:
    extents: list[float] = list(shape)
    return _constant(name, "int64", extents, [len(extents)])


def _mix(name: str, word: str) -> str:
    """A hash of 32 bits: Chris Wellons's lowbias32, which is in the public domain."""
    return f"""{name}0 = BitShift<direction = "RIGHT">({word}, Sixteen)  {name}1 = BitwiseXor({word}, {name}0)
               {name}2 = Mul({name}1, FirstFactor)
               {name}3 = BitShift<direction = "RIGHT">({name}2, Fifteen)  {name}4 = BitwiseXor({name}2, {name}3)
               {name}5 = Mul({name}4, SecondFactor)
               {name}6 = BitShift<direction = "RIGHT">({name}5, Sixteen)  {name} = BitwiseXor({name}5, {name}6)
            """


def _threshold(name: str, weights: str, goal: str) -> str:
    """For each row, the highest score such that the weights of the tokens which reach it add up to the goal."""
    text = f"{name}0 = Identity(Least)\n"
    for number in range(SEARCH_ROUNDS):
        step, this = -LEAST_SCORE / 4 ** (number + 1), f"{name}{number}"
        text += _constant(f"{this}Steps", "float", [step, 2 * step, 3 * step], [3, 1, 1])
        text += f"""{this}Tried = Add({this}, {this}Steps)  {this}Reaches = GreaterOrEqual(Scaled, {this}Tried)
                    {this}Terms = Where({this}Reaches, {weights}, Nothing)  {this}Total = ReduceSum({this}Terms, Last)
                    {this}Holds = GreaterOrEqual({this}Total, {goal})
                    {this}Kept = Where({this}Holds, {this}Tried, {this})
                    {name}{number + 1} = ReduceMax<keepdims = 0>({this}Kept, First)
                 """
    return text + f"{name} = Identity({name}{SEARCH_ROUNDS})\n"


_CONSTANTS = (
    _constant("Zero", "int32", 0)
    + _constant("One", "int32", 1)
    + _constant("Nothing", "float", 0)
    + _constant("Whole", "float", 1)
    + _constant("Never", "float", -3e38)
    + _shape("First", [0])
    + _shape("Last", [-1])
)

_CHOOSE_BEST = """Best = ArgMax<axis = 1, keepdims = 0>({scores})  Chosen = Cast<to = 6>(Best)
                  Token = Where({fresh}, Chosen, token)  "next.token" = Identity(Token)
                  TokenColumn = Unsqueeze(Token, Last)  Matches = Equal(TokenColumn, end_tokens)
                  Ends = ReduceMax<keepdims = 0>(Matches, Last)  GoesOn = Not(Ends)  HasRoom = Less({count}, budget)
                  Continues = And(GoesOn, HasRoom)  "next.going" = Where({fresh}, Continues, going)
               """
"""The fresh rows, whose scores are new, take their best token, and may end with it."""

_PENALIZE = """Negative = Less(logits, Nothing)  Raised = Mul(logits, penalty)  Lowered = Div(logits, penalty)
               Punished = Where(Negative, Raised, Lowered)  Fair = Where(seen, Punished, logits)
               CountColumn = Unsqueeze(count, Last)  Banned = LessOrEqual(CountColumn, banned_until)
               Allowed = Where(Banned, Never, Fair)
            """

_NOTE_CHOICE = """IsChosen = Equal(TokenColumn, Vocabulary)  FreshColumn = Unsqueeze(fresh, Last)
                  IsNew = And(IsChosen, FreshColumn)  "next.seen" = Or(seen, IsNew)
               """


class Choices:
    def __init__(self, batch: int, vocabulary: int, chunk: int) -> None:
        self._batch, self._vocabulary = batch, vocabulary
        rows, scores = (batch,), (batch, vocabulary)
        self.state: dict[str, tuple[str, tuple[int, ...]]] = {
            **dict.fromkeys(["token", "position", "count"], ("int32", rows)),
            **dict.fromkeys(["going", "fresh"], ("bool", rows)),
            "logits": ("float", scores),
            "seen": ("bool", scores),
        }
        self._inputs: dict[str, tuple[str, tuple[int, ...]]] = {
            **self.state,
            **dict.fromkeys(["row", "start", "length", "budget"], ("int32", ())),
            **dict.fromkeys(["penalty", "temperature", "top_k", "top_p", "least_score"], ("float", ())),
            "tokens": ("int32", (chunk,)),
            "end_tokens": ("int32", (MOST_END_TOKENS,)),
            "banned_until": ("int32", (vocabulary,)),
            "seeds": ("uint32", rows),
        }

    def _graph(self, name: str, body: str) -> onnx.ModelProto:
        """Its inputs are the known names that it reads, and its outputs what it calls `next.*`."""
        declared = ", ".join(f"{_type(*kind)} {each}" for each, kind in self._inputs.items())
        header = f'<ir_version: 10, opset_import: ["" : {OPSET}]>'
        model = onnx.parser.parse_model(f"{header} {name} ({declared}) => () {{ {_CONSTANTS} {body} }}")
        graph = model.graph
        read = {each for node in graph.node for each in node.input}
        inputs = [each for each in graph.input if each.name in read]
        del graph.input[:]
        graph.input.extend(inputs)
        for node in graph.node:
            node.name = f"{name}:{node.output[0]}"
            if node.output[0].startswith("next."):
                graph.output.add(name=node.output[0])
        return model

    def after_prefill(self) -> onnx.ModelProto:
        """It reads the model's `scores` of the one row."""
        body = """Fresh = Equal(Rows, row)  "next.fresh" = Identity(Fresh)
                  End = Add(start, length)  "next.position" = Where(Fresh, End, position)
                  "next.count" = Where(Fresh, One, count)  "next.logits" = Expand(scores, Everywhere)
               """
        start = _range("Rows", self._batch) + _shape("Everywhere", self.state["logits"][1])
        return self._graph("prefill", start + body + _CHOOSE_BEST.format(scores="scores", fresh="Fresh", count="One"))

    def after_decode(self) -> onnx.ModelProto:
        body = """ "next.fresh" = Identity(going)  Step = Cast<to = 6>(going)  "next.position" = Add(position, Step)
                  Count = Add(count, Step)  "next.count" = Identity(Count)  "next.logits" = Identity(scores)
               """
        return self._graph("decode", body + _CHOOSE_BEST.format(scores="scores", fresh="going", count="Count"))

    def _choose_again(self, name: str, body: str, scores: str) -> onnx.ModelProto:
        choice = _CHOOSE_BEST.format(scores=scores, fresh="fresh", count="count")
        return self._graph(name, _range("Vocabulary", self._vocabulary) + _PENALIZE + body + choice + _NOTE_CHOICE)

    def choose(self) -> onnx.ModelProto:
        """Chooses the last tokens again, after the penalty and the bans."""
        return self._choose_again("choose", "", "Allowed")

    def sample(self) -> onnx.ModelProto:
        """The same by chance: the best of the scores plus Gumbel noise is a draw from their softmax."""
        words = {"Nine": 9, "Fifteen": 15, "Sixteen": 16, "FirstFactor": 0x7FEB352D, "SecondFactor": 0x846CA68B}
        reals = {"Least": LEAST_SCORE, "Half": 0.5, "Unit": 2.0**-23}
        body = "".join(_constant(name, "uint32", value) for name, value in words.items())
        body += "".join(_constant(name, "float", value) for name, value in reals.items())
        body += f"""Highest = ReduceMax(Allowed, Last)  Shifted = Sub(Allowed, Highest)
                    Scaled = Div(Shifted, temperature)
                    {_threshold("KthScore", "Whole", "top_k")}
                    Powers = Exp(Scaled)  IsInTop = GreaterOrEqual(Scaled, KthScore)
                    Weights = Where(IsInTop, Powers, Nothing)  Total = ReduceSum(Weights, Last)
                    Goal = Mul(Total, top_p)
                    {_threshold("PthScore", "Weights", "Goal")}
                    Threshold = Max(KthScore, PthScore, least_score)  IsKept = GreaterOrEqual(Scaled, Threshold)

                    Counter = Cast<to = 12>(CountColumn)  {_mix("Time", "Counter")}
                    SeedColumn = Unsqueeze(seeds, Last)  Moment = Add(SeedColumn, Time)  {_mix("Key", "Moment")}
                    Indices = Cast<to = 12>(Vocabulary)  {_mix("Spread", "Indices")}
                    Keyed = BitwiseXor(Spread, Key)  {_mix("Bits", "Keyed")}
                    Top = BitShift<direction = "RIGHT">(Bits, Nine)  Drawn = Cast<to = 1>(Top)
                    Centred = Add(Drawn, Half)  Uniform = Mul(Centred, Unit)
                    Logarithm = Log(Uniform)  Exponential = Neg(Logarithm)  Noise = Log(Exponential)
                    Noisy = Sub(Scaled, Noise)  Candidates = Where(IsKept, Noisy, Never)
                 """
        return self._choose_again("sample", body, "Candidates")

    def note(self) -> onnx.ModelProto:
        """Marks a chunk of a prompt as seen by its row, which forgets all else if the chunk is the first."""
        body = """Column = Unsqueeze(tokens, Last)  Matches = Equal(Column, Vocabulary)
                  IsNew = ReduceMax(Matches, First)  RowColumn = Unsqueeze(Rows, Last)  IsOwn = Equal(RowColumn, row)
                  IsLater = Greater(start, Zero)  IsOld = And(seen, IsLater)  IsSeen = Or(IsOld, IsNew)
                  "next.seen" = Where(IsOwn, IsSeen, seen)
               """
        return self._graph("note", _range("Vocabulary", self._vocabulary) + _range("Rows", self._batch) + body)

    def reset(self, state: Mapping[str, tuple[str, tuple[int, ...]]], max_length: int) -> onnx.ModelProto:
        """Fills all `state` with zeros, and tells `max_length`."""
        body = _constant("max_length", "int32", max_length)
        for name, (element, shape) in state.items():
            body += _shape(f"Shape_{name}", shape)
            body += f'"next.{name}" = ConstantOfShape<value = {element}[1] {{0}}>(Shape_{name})\n'
        model = self._graph("reset", body)
        model.graph.output.add(name="max_length")
        return model
