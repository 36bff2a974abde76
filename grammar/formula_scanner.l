/* The words of a formula, as R spells them. */
%option reentrant prefix="formula_scanner_" extra-type="formula_reader *" 8bit never-interactive
%option nodefault warn noyywrap nounput noinput noyyalloc noyyrealloc noyyfree

%top {
#include "base/number.h"
#include "grammar/formula_reader.h"
}

%{
#define YY_DECL int formula_scanner_next(FORMULA_STYPE *value, void *yyscanner)
#define YY_USER_ACTION                                                                             \
    yyextra->place.begin = yyextra->place.end;                                                     \
    yyextra->place.end += (uint32_t)yyleng;
#define FAIL(...) span_fail(yyextra->job, yyextra->place, __VA_ARGS__)
/* The token's text, less a quote at each end if it has them. */
#define WORD(token, quotes)                                                                        \
    return value->text = job_string(yyextra->job, yytext + (quotes), (size_t)yyleng - 2 * (quotes)), token

/* Flex's own handler would exit. */
#define YY_FATAL_ERROR(message)                                                                    \
    ((void)yy_fatal_error, job_fail(yyget_extra(yyscanner)->job, "%s", message))
%}

 /* Any character beyond ASCII is a letter, except for a no-break space and punctuation. */
LETTER [A-Za-z_]|\xC2[\xA1-\xBF]|[\xC3-\xE1\xE3-\xF4][\x80-\xBF]+|\xE2[\x84-\x87][\x80-\xBF]
NUMBER ([0-9]+"."?[0-9]*|"."[0-9]+)([eE][+-]?[0-9]+)?

%%

[ \t\r\n\f\v]+|\xC2\xA0 { }
{NUMBER}L?              {
                          if (number_read(yytext, yytext + yyleng, &value->number) == yytext)
                              FAIL("this number is too large");
                          return FORMULA_TOKEN_NUMBER;
                        }
"."                     { return '.'; }
({LETTER}|".")({LETTER}|[0-9.])* { WORD(FORMULA_TOKEN_NAME, 0); }
`[^`]+`                 { WORD(FORMULA_TOKEN_NAME, 1); }
\"[^"]*\"|'[^']*'       { WORD(FORMULA_TOKEN_STRING, 1); }
[`"']                   { FAIL("this quote is never closed"); }

"=="|"!="|"<="|">="|"<"|">" { WORD(FORMULA_TOKEN_COMPARISON, 0); }
"|"|"||"                { WORD(FORMULA_TOKEN_BAR, 0); }
"&"|"&&"                { return '&'; }
"**"                    { return '^'; }
"%in%"                  { return FORMULA_TOKEN_IN; }
[-+*/:^!~=,()]          { return yytext[0]; }

"$"                     { FAIL("name a column by itself, with no data frame before it"); }
[\xC2-\xF4][\x80-\xBF]|\xE2[\x80-\xBF]{2}|. {
                          FAIL("a formula cannot have this character\n"
                               "If it is part of a column's name, put the name in backticks.");
                        }
<<EOF>>                 { yyextra->place.begin = yyextra->place.end; return 0; }

%%

void *yyalloc(yy_size_t size, void *scanner) {
    return job_alloc(yyget_extra(scanner)->job, size, 1);
}

void *yyrealloc(void *memory, yy_size_t size, void *scanner) {
    (void)memory, (void)size, (void)scanner;
    return NULL; /* The one buffer holds the whole text, and never grows. */
}

void yyfree(void *memory, void *scanner) {
    (void)memory, (void)scanner;
}

void *formula_scanner_new(formula_reader *reader) {
    void *scanner = NULL;
    (void)yylex_init_extra(reader, &scanner);
    (void)yy_scan_string(reader->place.source->text, scanner);
    return scanner;
}
