// Reads the usual form of an op into what its generic form would give. But for a few ops, that is a list of operands
// and of settings `name = value`.

#include "lib/stablehlo/Import.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace tilewright::importer::hlo {
namespace {

using Operands = SmallVector<OpAsmParser::UnresolvedOperand>;

ParseResult parseValue(AsmParser &parser, Attribute &value);

/// `name = value`.
ParseResult parseField(AsmParser &parser, NamedAttrList &fields) {
  StringRef name;
  Attribute value;
  if (parser.parseKeyword(&name) || parser.parseEqual() || parseValue(parser, value))
    return failure();
  fields.set(name, value);
  return success();
}

/// What follows a `[`. Integers and booleans give one flat list, however they nest.
ParseResult parseRestOfList(AsmParser &parser, Attribute &value) {
  SmallVector<Attribute> items;
  if (failed(parser.parseOptionalRSquare()) && (parser.parseCommaSeparatedList([&] {
        return parseValue(parser, items.emplace_back());
      }) || parser.parseRSquare()))
    return failure();
  std::optional<SmallVector<int64_t>> numbers = numbersIn(parser.getBuilder().getArrayAttr(items));
  value =
      numbers ? Attribute(parser.getBuilder().getDenseI64ArrayAttr(*numbers)) : parser.getBuilder().getArrayAttr(items);
  return success();
}

ParseResult parseValue(AsmParser &parser, Attribute &value) {
  Builder &builder = parser.getBuilder();
  if (StringRef word; succeeded(parser.parseOptionalKeyword(&word))) {
    value = word == "true" || word == "false" ? Attribute(builder.getBoolAttr(word == "true"))
                                              : builder.getStringAttr(word);
    return success();
  }
  // As an attribute, it would take the op's type for its own.
  int64_t number = 0;
  if (OptionalParseResult found = parser.parseOptionalInteger(number); found.has_value()) {
    value = builder.getI64IntegerAttr(number);
    return *found;
  }
  if (succeeded(parser.parseOptionalLSquare()))
    return parseRestOfList(parser, value);
  if (failed(parser.parseOptionalLess()))
    return parser.parseAttribute(value);
  NamedAttrList fields;
  if (failed(parser.parseOptionalGreater()) &&
      (parser.parseCommaSeparatedList([&] { return parseField(parser, fields); }) || parser.parseGreater()))
    return failure();
  value = fields.getDictionary(builder.getContext());
  return success();
}

/// `[b, 0, 1, f]`, as the places of the two `letters` and then of the spatial dimensions. One that is missing is -1.
ParseResult parseOrder(AsmParser &parser, StringRef letters, StringRef name, NamedAttrList &fields) {
  SmallVector<Attribute> labels;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     [&] { return parseValue(parser, labels.emplace_back()); }))
    return failure();
  Builder &builder = parser.getBuilder();
  SmallVector<int64_t> places;
  for (int64_t i = 0; i < std::ssize(labels); ++i) {
    Attribute wanted =
        i < 2 ? Attribute(builder.getStringAttr(letters.substr(i, 1))) : builder.getI64IntegerAttr(i - 2);
    places.push_back(llvm::is_contained(labels, wanted) ? llvm::find(labels, wanted) - labels.begin() : -1);
  }
  fields.set(name, builder.getDenseI64ArrayAttr(places));
  return success();
}

ParseResult parseOrdersOfConvolution(AsmParser &parser, NamedAttrList &fields) {
  return failure(parseOrder(parser, "bf", "input_order", fields) || parser.parseKeyword("x") ||
                 parseOrder(parser, "oi", "kernel_order", fields) || parser.parseArrow() ||
                 parseOrder(parser, "bf", "output_order", fields));
}

/// An enumeration gives its word, and a structure a dictionary.
Attribute parseOwnAttribute(AsmParser &parser) {
  StringRef kind;
  Attribute value;
  if (parser.parseKeyword(&kind))
    return nullptr;
  if (kind == "conv") {
    NamedAttrList fields;
    bool fails = parser.parseLess() || parseOrdersOfConvolution(parser, fields) || parser.parseGreater();
    return fails ? nullptr : fields.getDictionary(parser.getContext());
  }
  if (kind == "result_accuracy_mode") {
    bool fails = parser.parseLess() || parseValue(parser, value) || parser.parseGreater();
    return fails ? nullptr : value;
  }
  return parseValue(parser, value) ? nullptr : value;
}

class OpParser {
public:
  OpParser(OpAsmParser &parser, OperationState &state)
      : parser_(parser), builder_(parser.getBuilder()), state_(state), name_(state.name.stripDialect()) {}

  ParseResult parse() {
    if (name_ == "constant")
      return parseConstant();
    if (name_ == "while")
      return parseWhile();
    if (name_ == "reduce")
      return parseReduce();
    return failure(parseItems() || parser_.parseOptionalAttrDict(state_.attributes) || parseTypes());
  }

private:
  ParseResult parseConstant() {
    ElementsAttr value;
    if (parser_.parseOptionalAttrDict(state_.attributes) || parser_.parseAttribute(value, "value", state_.attributes))
      return failure();
    state_.addTypes(value.getType());
    return success();
  }

  ParseResult parseWhile() {
    SmallVector<OpAsmParser::Argument> carried;
    if (parser_.parseAssignmentList(carried, operands_) || parser_.parseOptionalColonTypeList(state_.types) ||
        resolve(state_.types) || parser_.parseOptionalAttrDictWithKeyword(state_.attributes))
      return failure();
    for (auto [argument, type] : llvm::zip_equal(carried, state_.types))
      argument.type = type;
    return failure(parser_.parseKeyword("cond") || parser_.parseRegion(*state_.addRegion(), carried) ||
                   parser_.parseKeyword("do") || parser_.parseRegion(*state_.addRegion(), carried));
  }

  ParseResult parseReduce() {
    Operands starts;
    if (parser_.parseCommaSeparatedList([&] {
          return failure(parser_.parseLParen() || parser_.parseOperand(operands_.emplace_back()) ||
                         parser_.parseKeyword("init") || parser_.parseColon() ||
                         parser_.parseOperand(starts.emplace_back()) || parser_.parseRParen());
        }))
      return failure();
    operands_.append(starts);
    StringRef applied;
    if ((succeeded(parser_.parseOptionalKeyword("applies")) && parser_.parseKeyword(&applied)) ||
        parser_.parseKeyword("across") || parseField(parser_, state_.attributes) ||
        parser_.parseOptionalAttrDict(state_.attributes) || parseTypes())
      return failure();
    if (!applied.empty()) {
      addCombiner(applied, state_.operands.back().getType());
      return success();
    }
    // Each pair has the two arguments for one input.
    SmallVector<OpAsmParser::Argument> lefts, rights;
    if (parser_.parseKeyword("reducer"))
      return failure();
    while (succeeded(parser_.parseOptionalLParen()))
      if (parser_.parseArgument(lefts.emplace_back(), /*allowType=*/true) || parser_.parseComma() ||
          parser_.parseArgument(rights.emplace_back(), /*allowType=*/true) || parser_.parseRParen())
        return failure();
    lefts.append(rights);
    return parser_.parseRegion(*state_.addRegion(), lefts);
  }

  void addCombiner(StringRef applied, Type scalar) {
    OpBuilder builder(builder_.getContext());
    Location location = state_.location;
    Block *block = builder.createBlock(state_.addRegion(), {}, {scalar, scalar}, {location, location});
    Operation *step = builder.create(location, builder.getStringAttr(applied), block->getArguments(), scalar);
    builder.create(location, builder.getStringAttr("stablehlo.return"), step->getResults());
  }

  ParseResult parseItems() {
    if (StringAttr target; name_ == "custom_call" && succeeded(parser_.parseOptionalSymbolName(target)))
      state_.addAttribute("call_target_name", target);
    if (std::string text; succeeded(parser_.parseOptionalString(&text)))
      state_.addAttribute("name", builder_.getStringAttr(text));
    bool hasParentheses = succeeded(parser_.parseOptionalLParen());
    if (parseList() || (hasParentheses && parser_.parseRParen()))
      return failure();
    return name_ == "convolution" || name_ == "dynamic_conv" ? parseList()
           : name_ == "slice"                                ? parseRanges()
                                                             : success();
  }

  ParseResult parseList() {
    do {
      OpAsmParser::UnresolvedOperand operand;
      StringRef word;
      if (OptionalParseResult found = parser_.parseOptionalOperand(operand); found.has_value()) {
        if (*found)
          return failure();
        operands_.push_back(operand);
      } else if (name_ == "return" || failed(parser_.parseOptionalKeyword(&word))) {
        break;
      } else if (failed(parser_.parseOptionalEqual())) {
        state_.attributes.set(operands_.empty() ? "comparison_direction" : "compare_type",
                              builder_.getStringAttr(word));
      } else if (parseSetting(word)) {
        return failure();
      }
    } while (succeeded(parser_.parseOptionalComma()));
    return success();
  }

  /// What follows `word =`.
  ParseResult parseSetting(StringRef word) {
    if (word == "dim_numbers")
      return parseOrdersOfConvolution(parser_, state_.attributes);
    if (word == "window")
      return failure(parser_.parseLBrace() ||
                     (failed(parser_.parseOptionalRBrace()) && (parseList() || parser_.parseRBrace())));
    Attribute value;
    if (parseValue(parser_, value))
      return failure();
    if (word == "batching_dims" || word == "contracting_dims") {
      std::string name = (word.drop_back(StringRef("dims").size()) + "dimensions").str();
      state_.attributes.set("lhs_" + name, value);
      if (parser_.parseKeyword("x") || parseValue(parser_, value))
        return failure();
      state_.attributes.set("rhs_" + name, value);
    } else if (auto format = dyn_cast<StringAttr>(value); format && word == "format") {
      auto [exponent, mantissa] = format.getValue().drop_front().split('m');
      for (auto [name, digits] : {std::pair("exponent_bits", exponent), std::pair("mantissa_bits", mantissa)})
        if (int64_t bits = 0; !digits.getAsInteger(10, bits))
          state_.attributes.set(name, builder_.getI64IntegerAttr(bits));
    } else {
      state_.attributes.set(attributeFor(word), value);
    }
    return success();
  }

  StringRef attributeFor(StringRef word) const {
    return llvm::StringSwitch<StringRef>(word)
        .Case("dims", name_ == "transpose" ? "permutation"
                      : name_ == "reverse" ? "dimensions"
                                           : "broadcast_dimensions")
        .Case("dim", name_.ends_with("iota") ? "iota_dimension" : "dimension")
        .Case("sizes", name_ == "broadcast" ? "broadcast_sizes" : "slice_sizes")
        .Case("low", "edge_padding_low")
        .Case("high", "edge_padding_high")
        .Case("interior", "interior_padding")
        .Case("precision", "precision_config")
        .Case("stride", "window_strides")
        .Case("pad", "padding")
        .Case("lhs_dilate", "lhs_dilation")
        .Case("rhs_dilate", "rhs_dilation")
        .Case("reverse", "window_reversal")
        .Default(word);
  }

  /// `[0:4, 1:9:2]`.
  ParseResult parseRanges() {
    SmallVector<int64_t> starts, limits, strides;
    if (parser_.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
          strides.push_back(1);
          return failure(parser_.parseInteger(starts.emplace_back()) || parser_.parseColon() ||
                         parser_.parseInteger(limits.emplace_back()) ||
                         (succeeded(parser_.parseOptionalColon()) && parser_.parseInteger(strides.back())));
        }))
      return failure();
    state_.attributes.set("start_indices", builder_.getDenseI64ArrayAttr(starts));
    state_.attributes.set("limit_indices", builder_.getDenseI64ArrayAttr(limits));
    state_.attributes.set("strides", builder_.getDenseI64ArrayAttr(strides));
    return success();
  }

  /// A function type, with or without parentheses; or the operands' types, of which the last is repeated.
  ParseResult parseTypes() {
    SmallVector<Type> types;
    if (parser_.parseOptionalColonTypeList(types) || parser_.parseOptionalArrowTypeList(state_.types))
      return failure();
    if (auto function = types.size() == 1 ? dyn_cast<FunctionType>(types[0]) : nullptr) {
      state_.addTypes(function.getResults());
      return resolve(function.getInputs());
    }
    if (name_ == "optimization_barrier") {
      state_.addTypes(types);
    } else if (name_ != "return" && state_.types.empty() && !types.empty()) {
      state_.addTypes(types.back());
      types.resize(operands_.size(), state_.types.back());
    }
    return resolve(types);
  }

  ParseResult resolve(ArrayRef<Type> types) {
    return parser_.resolveOperands(operands_, types, parser_.getNameLoc(), state_.operands);
  }

  OpAsmParser &parser_;
  Builder &builder_;
  OperationState &state_;
  StringRef name_;
  Operands operands_;
};

ParseResult parseOp(OpAsmParser &parser, OperationState &state) { return OpParser(parser, state).parse(); }

class OpenDialect : public Dialect {
public:
  OpenDialect(StringRef name, MLIRContext *context, TypeID id) : Dialect(name, context, id) {
    allowUnknownOperations();
  }

  Attribute parseAttribute(DialectAsmParser &parser, Type) const override { return parseOwnAttribute(parser); }
  std::optional<ParseOpHook> getParseOperationHook(StringRef) const override { return ParseOpHook(parseOp); }
};

struct StablehloDialect : OpenDialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StablehloDialect)
  static constexpr StringLiteral getDialectNamespace() { return "stablehlo"; }
  explicit StablehloDialect(MLIRContext *context) : OpenDialect(getDialectNamespace(), context, resolveTypeID()) {}
};

struct ChloDialect : OpenDialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ChloDialect)
  static constexpr StringLiteral getDialectNamespace() { return "chlo"; }
  explicit ChloDialect(MLIRContext *context) : OpenDialect(getDialectNamespace(), context, resolveTypeID()) {}
};

} // namespace

void registerSyntax(DialectRegistry &registry) { registry.insert<StablehloDialect, ChloDialect>(); }

bool isStablehlo(Operation *op) { return isa_and_present<StablehloDialect, ChloDialect>(op->getDialect()); }

std::optional<SmallVector<int64_t>> numbersIn(Attribute list) {
  // A splat may stand for any number of elements.
  constexpr int64_t kLongest = 1024;
  auto valueOf = [](const APInt &bits) {
    return bits.getBitWidth() == 1 ? bits.getZExtValue() : bits.sextOrTrunc(64).getZExtValue();
  };
  SmallVector<int64_t> numbers;
  if (auto number = dyn_cast<IntegerAttr>(list)) {
    numbers.push_back(valueOf(number.getValue()));
  } else if (auto integers = dyn_cast<DenseI64ArrayAttr>(list)) {
    llvm::append_range(numbers, integers.asArrayRef());
  } else if (auto flags = dyn_cast<DenseBoolArrayAttr>(list)) {
    llvm::append_range(numbers, flags.asArrayRef());
  } else if (auto elements = dyn_cast<DenseIntElementsAttr>(list); elements && elements.size() <= kLongest) {
    llvm::append_range(numbers, llvm::map_range(elements, valueOf));
  } else if (auto items = dyn_cast<ArrayAttr>(list)) {
    for (Attribute item : items) {
      std::optional<SmallVector<int64_t>> inner = numbersIn(item);
      if (!inner)
        return std::nullopt;
      numbers.append(*inner);
    }
  } else {
    return std::nullopt;
  }
  return numbers;
}

} // namespace tilewright::importer::hlo
