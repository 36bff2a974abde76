/* Words are all names here; tokens.c tells keywords from them, since some depend on the place. */
%option reentrant prefix="scanner_" extra-type="reader *" 8bit never-interactive nodefault warn
%option noyywrap nounput noinput noyyalloc noyyrealloc noyyfree

%top {
#include "grammar/reader.h"
}

%{
#define YY_DECL int scanner_next(YYSTYPE *value, void *yyscanner)
#define YY_USER_ACTION                                                                             \
    tokens_place(yyextra)->begin = tokens_place(yyextra)->end;                                     \
    tokens_place(yyextra)->end += (uint32_t)yyleng;
#define FAIL(...) span_fail(yyextra->job, *tokens_place(yyextra), __VA_ARGS__)
#define OPERATOR(token, name) return value->operation = OPERATOR_##name, token

/* Flex's own handler would exit. */
#define YY_FATAL_ERROR(message)                                                                    \
    ((void)yy_fatal_error, job_fail(yyget_extra(yyscanner)->job, "%s", message))
%}

%x COMMENT

DIGITS   [0-9]+(_[0-9]+)*
EXPONENT [eE][+-]?{DIGITS}
REAL     {DIGITS}"."{DIGITS}?{EXPONENT}?|"."{DIGITS}{EXPONENT}|{DIGITS}{EXPONENT}
BLANK    [ \t\r\n\f\v]

%%
    span comment = {0};

{BLANK}+|\xEF\xBB\xBF|\xC2\xA0 { /* A byte-order mark and a no-break space look like spaces. */ }
"//"[^\r\n]*           { }
"/*"                   { comment = *tokens_place(yyextra); BEGIN(COMMENT); }
<COMMENT>"*/"          { BEGIN(INITIAL); }
<COMMENT>[^*]+|"*"     { }
<COMMENT><<EOF>>       { span_fail(yyextra->job, comment, "this comment is never closed"); }

 /* No token may hold a NUL, which would cut its text short. */
"#include"[ \t]*(\"[^"\r\n\0]*\"|"<"[^>\r\n\0]*">"|[^ \t\r\n"<\0]+) { return INCLUDE; }
"#include"             { FAIL("this needs the name of a file, as in #include \"priors.stan\""); }

[A-Za-z_][A-Za-z0-9_]* { return NAME; }
{DIGITS}               { return tokens_number(yyextra, INTEGER, value); }
"."{DIGITS}            { return tokens_number(yyextra, DOT_NUMBER, value); }
{REAL}                 { return tokens_number(yyextra, NUMBER, value); }
({REAL}|"."?{DIGITS})i { return tokens_number(yyextra, NUMBER, value); }
\"[^"\r\n\0]*\"        {
                         value->text = job_string(yyextra->job, yytext + 1, (size_t)yyleng - 2);
                         return STRING;
                       }
\"                     { FAIL("this text has no closing quote on its line"); }

"+="                   { OPERATOR(COMPOUND, ADD); }
"-="                   { OPERATOR(COMPOUND, SUBTRACT); }
"*="                   { OPERATOR(COMPOUND, MULTIPLY); }
"/="                   { OPERATOR(COMPOUND, DIVIDE); }
".*="                  { OPERATOR(COMPOUND, ELEMENT_MULTIPLY); }
"./="                  { OPERATOR(COMPOUND, ELEMENT_DIVIDE); }
"||"                   { return OR; }
"&&"                   { return AND; }
"=="                   { OPERATOR(EQUALITY, EQUAL); }
"!="                   { OPERATOR(EQUALITY, NOT_EQUAL); }
"<="                   { OPERATOR(ORDER, LESS_EQUAL); }
">="                   { OPERATOR(ORDER, GREATER_EQUAL); }
"*"                    { OPERATOR(PRODUCT, MULTIPLY); }
"/"                    { OPERATOR(PRODUCT, DIVIDE); }
"%"                    { OPERATOR(PRODUCT, MODULO); }
".*"                   { OPERATOR(PRODUCT, ELEMENT_MULTIPLY); }
"./"                   { OPERATOR(PRODUCT, ELEMENT_DIVIDE); }
"%/%"                  { OPERATOR(DIVISION, QUOTIENT); }
"\\"                   { OPERATOR(DIVISION, LEFT_DIVIDE); }
"^"                    { OPERATOR(POWER, POWER); }
".^"                   { OPERATOR(POWER, ELEMENT_POWER); }
[-+!'?:<>=~|,;(){}\[\]] { return yytext[0]; }

"**"|"%*%"|"%%"|[\xC2-\xF4][\x80-\xBF]+|. { syntax_fail_character(yyextra); }

%%

void *yyalloc(yy_size_t size, void *scanner) {
    return job_alloc(yyget_extra(scanner)->job, size, 1);
}

void *yyrealloc(void *memory, yy_size_t size, void *scanner) {
    (void)memory, (void)size, (void)scanner;
    return NULL; /* A scanner has one buffer, which holds its whole text and never grows. */
}

void yyfree(void *memory, void *scanner) {
    (void)memory, (void)scanner;
}

void *scanner_new(reader *reader, span text) {
    void *scanner = NULL;
    (void)yylex_init_extra(reader, &scanner);
    (void)yy_scan_bytes(text.source->text + text.begin, (int)(text.end - text.begin), scanner);
    return scanner;
}
