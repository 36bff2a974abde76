#include "base/json_scan.h"

#include "base/number.h"

#include <charconv>
#include <cstring>
#include <rapidjson/reader.h>

namespace {

/* The reader asks once, for the capacity that it was made with. */
struct lender {
    [[maybe_unused]] static const bool kNeedFree = false;
    char *scratch = nullptr;
    void *Realloc(void *, size_t, size_t) {
        return scratch;
    }
    static void Free(void *) {
    }
};

struct recorder : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, recorder> {
    json_tokens *tokens = nullptr;
    size_t open[JSON_MOST_NESTING] = {};
    int depth = 0;
    const char *fault = nullptr;

    bool add(uint8_t kind, json_value value) {
        tokens->kinds[tokens->count] = kind;
        tokens->values[tokens->count++] = value;
        return true;
    }
    bool refuse(const char *why) {
        fault = why;
        return false;
    }
    bool begin(uint8_t kind) {
        if (depth == JSON_MOST_NESTING)
            return refuse("brackets are nested more than 64 deep");
        open[depth++] = tokens->count;
        return add(kind, {});
    }
    bool end(uint32_t count) {
        tokens->values[open[--depth]].container = {count, static_cast<uint32_t>(tokens->count)};
        return true;
    }

    bool Null() {
        return add(JSON_NULL, {});
    }
    bool Bool(bool truth) {
        json_value value;
        value.integer = truth;
        return add(JSON_TRUTH, value);
    }
    bool RawNumber(const char *digits, uint32_t length, bool) {
        json_value value;
        std::from_chars_result whole = std::from_chars(digits, digits + length, value.integer);
        if (whole.ec == std::errc() && whole.ptr == digits + length)
            return add(JSON_INTEGER, value);
        whole = std::from_chars(digits, digits + length, value.large);
        if (whole.ec == std::errc() && whole.ptr == digits + length)
            return add(JSON_UNSIGNED, value);
        if (number_read(digits, digits + length, &value.real) != digits + length)
            return refuse("this number is outside the range of a real");
        return add(JSON_REAL, value);
    }
    bool String(const char *characters, uint32_t length, bool) {
        if (std::memchr(characters, '\0', length))
            return refuse("this text holds a NUL character");
        json_value value;
        value.string = tokens->string_bytes;
        std::memcpy(tokens->strings + value.string, characters, length + 1);
        tokens->string_bytes += length + 1;
        return add(JSON_STRING, value);
    }
    bool StartArray() {
        return begin(JSON_ARRAY);
    }
    bool StartObject() {
        return begin(JSON_OBJECT);
    }
    bool EndArray(uint32_t count) {
        return end(count);
    }
    bool EndObject(uint32_t count) {
        return end(count);
    }
};

const char *describe(rapidjson::ParseErrorCode code) {
    using namespace rapidjson;
    switch (code) {
    case kParseErrorDocumentRootNotSingular: return "there is more text after the closing bracket";
    case kParseErrorObjectMissName: return "expected a name in plain double quotes";
    case kParseErrorObjectMissColon: return "expected ':' after the name";
    case kParseErrorObjectMissCommaOrCurlyBracket: return "expected ',' or '}'";
    case kParseErrorArrayMissCommaOrSquareBracket: return "expected ',' or ']'";
    case kParseErrorNumberTooBig: return "this number is outside the range of a real";
    case kParseErrorStringUnicodeEscapeInvalidHex:
    case kParseErrorStringUnicodeSurrogateInvalid:
    case kParseErrorStringEscapeInvalid:
    case kParseErrorStringInvalidEncoding: return "this text has a line break or a wrong \\ escape";
    default: return "expected a value, such as 0.5, -2, 1e-3, NaN, Inf, true or [1, 2]";
    }
}

} // namespace

const char *json_scan(const char *text, size_t length, char *scratch, json_tokens *tokens,
                      size_t *place) {
    using namespace rapidjson;
    constexpr unsigned flags = kParseNumbersAsStringsFlag | kParseNanAndInfFlag |
                               kParseCommentsFlag | kParseTrailingCommasFlag;
    lender memory{scratch};
    GenericReader<UTF8<>, UTF8<>, lender> reader(&memory, length + 1);
    StringStream stream(text);
    recorder handler;
    handler.tokens = tokens;
    ParseResult result = reader.Parse<flags>(stream, handler);
    *place = result ? stream.Tell() : result.Offset();
    if (*place < length && text[*place] == '\0')
        return "there is a NUL character";
    if (result || handler.fault)
        return handler.fault;
    return *place == length ? "it ends before every bracket is closed" : describe(result.Code());
}
