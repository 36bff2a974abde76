/* A formula is an R expression, with R's precedence. Actions only build nodes. */
%require "3.6"
%define api.pure full
%define api.prefix {formula_}
%define api.token.prefix {FORMULA_TOKEN_}
%define api.location.type {span}
%define parse.error custom
%locations
%param {formula_reader *reader}
%expect 0

%code top {
#include "grammar/formula_reader.h"

/* The stack is a local array that never grows, so failing the job leaks nothing. */
#define YYINITDEPTH 400
#define YYMAXDEPTH YYINITDEPTH
#define YYLLOC_DEFAULT(current, parts, count)                                                      \
    (current) = (span){reader->place.source,                                                       \
                       (count) ? YYRHSLOC(parts, 1).begin : YYRHSLOC(parts, 0).end,               \
                       YYRHSLOC(parts, count).end}
#define LEAF(kind, where, text) new_node(reader, FORMULA_##kind, where, text, NULL, NULL)
#define OPERATE(...) new_node(reader, FORMULA_OPERATOR, __VA_ARGS__)
}

%code {
static int formula_lex(FORMULA_STYPE *value, span *where, formula_reader *reader) {
    int kind = formula_scanner_next(value, reader->scanner);
    *where = reader->place;
    return kind;
}

static _Noreturn void formula_error(const span *where, formula_reader *reader, const char *message) {
    (void)message;
    span_fail(reader->job, *where, "the formula is too long, or too deeply nested");
}

static void add_operand(formula_reader *reader, formula_node *node, const formula_node *operand) {
    if (!operand)
        return;
    LIST_PUSH(reader->job, node->operands, operand);
    node->height = MAX(node->height, operand->height + 1);
    if (node->height > FORMULA_MOST_HEIGHT)
        formula_error(&operand->where, reader, NULL);
}

static formula_node *new_node(formula_reader *reader, formula_kind kind, span where,
                              const char *text, const formula_node *left, const formula_node *right) {
    formula_node *node = JOB_NEW(reader->job, formula_node);
    *node = (formula_node){.kind = kind, .where = where, .text = text};
    add_operand(reader, node, left);
    add_operand(reader, node, right);
    return node;
}
}

%initial-action { @$ = reader->place; }

%union {
    const char *text;
    double number;
    formula_node *node;
}

%token IN
%token <text> NAME STRING COMPARISON BAR
%token <number> NUMBER
%type <node> expression arguments argument

%left BAR
%left '&'
%precedence '!'
%left COMPARISON
%left '+' '-'
%left '*' '/'
%left IN
%left ':'
%precedence PREFIX
%right '^'

%%

formula
    : expression '~' expression { reader->result = OPERATE(@$, "~", $1, $3); }
    | '~' { span_fail(reader->job, @1, "a formula starts with its outcome, as in y ~ x"); }
    ;

expression
    : NUMBER                           { $$ = LEAF(NUMBER, @$, ""); $$->number = $1; }
    | NAME                             { $$ = LEAF(NAME, @$, $1); }
    | STRING                           { $$ = LEAF(STRING, @$, $1); }
    | '.'                              { $$ = LEAF(DOT, @$, "."); }
    | NAME '(' arguments ')'           { $$ = $3; $$->text = $1; $$->where = @$; }
    | '(' expression ')'               { $$ = new_node(reader, FORMULA_BRACKETS, @$, "(", $2, NULL); }
    | expression BAR expression        { $$ = OPERATE(@$, $2, $1, $3); }
    | expression '&' expression        { $$ = OPERATE(@$, "&", $1, $3); }
    | expression COMPARISON expression { $$ = OPERATE(@$, $2, $1, $3); }
    | expression '+' expression        { $$ = OPERATE(@$, "+", $1, $3); }
    | expression '-' expression        { $$ = OPERATE(@$, "-", $1, $3); }
    | expression '*' expression        { $$ = OPERATE(@$, "*", $1, $3); }
    | expression '/' expression        { $$ = OPERATE(@$, "/", $1, $3); }
    | expression IN expression         { $$ = OPERATE(@$, "%in%", $1, $3); }
    | expression ':' expression        { $$ = OPERATE(@$, ":", $1, $3); }
    | expression '^' expression        { $$ = OPERATE(@$, "^", $1, $3); }
    | '!' expression                   { $$ = OPERATE(@$, "!", $2, NULL); }
    | '-' expression %prec PREFIX      { $$ = OPERATE(@$, "-", $2, NULL); }
    | '+' expression %prec PREFIX      { $$ = $2; }
    ;

arguments
    : argument               { $$ = new_node(reader, FORMULA_CALL, @$, "", $1, NULL); }
    | arguments ',' argument { add_operand(reader, $$, $3); }
    ;

argument
    : expression
    | NAME '=' expression { $$ = $3; $$->keyword = $1; }
    ;

%%

static int yyreport_syntax_error(const yypcontext_t *context, formula_reader *reader) {
    yysymbol_kind_t symbols[YYNTOKENS], found = yypcontext_token(context);
    bool expects[YYNTOKENS] = {0};
    int count = yypcontext_expected_tokens(context, symbols, YYNTOKENS);
    for (int i = 0; i < count; i++)
        expects[symbols[i]] = true;
    const char *message = "this does not belong here";
    if (expects[YYSYMBOL_NAME])
        message = "a column or a term is missing here";
    else if (found == YYSYMBOL_NAME || found == YYSYMBOL_NUMBER)
        message = "an operator such as + is missing before this\nA name that has spaces, or starts "
                  "with a digit, goes in backticks: `Wait (minutes)`.";
    else if (found == YYSYMBOL_YYEOF && expects[YYTRANSLATE(')')])
        message = "a ')' is missing";
    else if (expects[YYTRANSLATE('~')] && found != YYTRANSLATE(')'))
        message = "a formula needs a ~ after its outcome, as in y ~ x\nPut the whole formula in quotes.";
    span_fail(reader->job, reader->place, "%s", message);
}

const formula_node *formula_read(job *job, const source *text) {
    formula_reader reader = {.job = job, .place.source = text};
    if (text->length > 1 << 20)
        formula_error(&reader.place, &reader, NULL);
    reader.scanner = formula_scanner_new(&reader);
    (void)formula_parse(&reader);
    return reader.result;
}
