/* The grammar of .stan files, .model files and the library. Actions only build nodes. */
%require "3.6"
%define api.pure full
%define api.location.type {span}
%define parse.error custom
%locations
%param {reader *reader}
%expect 0

%code top {
#define yyparse parser_parse
#define yylex tokens_next
#include "grammar/reader.h"

/* The stack is a local array that never grows, so failing the job leaks nothing. */
#define YYINITDEPTH (8 * PARSE_MOST_HEIGHT)
#define YYMAXDEPTH YYINITDEPTH
#define yyerror(where, reader, message) syntax_fail_depth(reader, *(where))
#define YYLLOC_DEFAULT(current, parts, count)                                                      \
    (current) = (count) ? build_span(YYRHSLOC(parts, 1), YYRHSLOC(parts, count))                   \
                        : YYRHSLOC(parts, 0)

#define NONE ((ast_expressions){0})
#define PUSH(list, ...) LIST_PUSH(reader->job, list, __VA_ARGS__)
#define START(list, ...) do { (list) = (__typeof__(list)){0}; PUSH(list, __VA_ARGS__); } while (0)
#define STATEMENT(where, ...) build_statement(reader, where, (ast_statement){.kind = __VA_ARGS__})
#define OPERATE(...) build_operator(reader, __VA_ARGS__)
}

%code provides {
int parser_parse(reader *reader);
}

%union {
    const char *text;
    int count;
    ast_base base;
    ast_constraint constraint;
    ast_operator operation;
    ast_type type;
    ast_types types;
    result_type result;
    ast_layout *layout;
    ast_expression *expression;
    ast_expressions expressions;
    ast_index index;
    ast_indices indices;
    ast_statement *statement;
    ast_statements statements;
    ast_variable *variable;
    ast_variables variables;
    ast_strings strings;
    ast_tilde *tilde;
    ast_function *function;
}

%token START_PROGRAM START_DEFINITION START_EXPRESSION INCLUDE
%token FUNCTIONS DATA TABLE COLUMN FACTOR DATE TRUNCATE
%token INT REAL VECTOR ROW_VECTOR MATRIX ARRAY TUPLE VOID
%token IF ELSE WHILE FOR IN BREAK CONTINUE RETURN PROFILE OR AND
%token <text> NAME STRING
%token <expression> INTEGER NUMBER DOT_NUMBER
%token <base> GENERIC COMPLEX COMPLEX_CONTAINER
%token <constraint> STRUCTURED
%token <operation> COMPOUND EQUALITY ORDER PRODUCT DIVISION POWER

%type <function> function signature
%type <variables> parameters parameter_list declarators
%type <variable> parameter declarator column column_head
%type <result> result
%type <type> unsized unsized_element
%type <types> unsized_parts
%type <count> commas
%type <base> scalar container
%type <layout> layout element_layout part_layouts bounds bound_list
%type <statements> braced statements declaration columns
%type <statement> statement body
%type <tilde> distribution
%type <strings> strings
%type <expression> expression arithmetic primary call optional
%type <expressions> expressions arguments
%type <index> index
%type <indices> indices

%precedence THEN
%precedence ELSE
%right '?' ':'
%left OR
%left AND
%left EQUALITY
%left '<' '>' ORDER
%left '+' '-'
%left PRODUCT
%left DIVISION
%precedence PREFIX
%right POWER

%%

text
    : START_PROGRAM blocks
    | START_DEFINITION function { PUSH(reader->program->functions, $2); }
    | START_EXPRESSION expression { reader->expression = $2; }
    ;

blocks
    : %empty
    | blocks functions_name '{' functions '}'
    | blocks block_name braced { reader->program->blocks[reader->block] = $3; }
    ;

functions_name: FUNCTIONS { build_block(reader, @$); } ;

block_name
    : NAME      { build_block(reader, @$); }
    | NAME NAME { build_block(reader, @$); }
    ;

/* Functions */

functions
    : %empty
    | functions function { PUSH(reader->program->functions, $2); }
    ;

function
    : signature ';'    { $$->whole = @$; }
    | signature braced {
          $$->whole = @$;
          $$->body = STATEMENT(@2, STATEMENT_BLOCK, .statements = $2);
      }
    ;

signature
    : result NAME '(' parameters ')' {
          $$ = JOB_NEW(reader->job, ast_function);
          *$$ = (ast_function){.name = $2, .where = @2, .parameters = $4, .result = $1.type,
                               .result_constraint = $1.constraint};
      }
    ;

result
    : unsized    { $$ = (result_type){.type = $1}; }
    | VOID       { $$ = (result_type){.type.base = TYPE_VOID}; }
    | STRUCTURED { $$ = (result_type){{.base = ast_constraints[$1].base}, $1}; }
    ;

parameters
    : %empty { $$ = (ast_variables){0}; }
    | parameter_list
    ;

parameter_list
    : parameter                    { START($$, $1); }
    | parameter_list ',' parameter { PUSH($$, $3); }
    ;

parameter
    : unsized NAME   { $$ = build_variable(reader, $2, @2); $$->type = $1; }
    | DATA parameter { $$ = $2; $$->takes_only_data = true; }
    ;

unsized
    : unsized_element
    | ARRAY '[' commas ']' unsized_element { $$ = $5; $$.depth = $3 + 1; }
    | unsized_element '[' commas ']' {
          $$ = $1;
          syntax_fail_old_array(reader, @1, (span){0}, build_span(@2, @4));
      }
    ;

commas
    : %empty     { $$ = 0; }
    | commas ',' { $$ = $1 + 1; }
    ;

unsized_element
    : scalar    { $$ = (ast_type){.base = $1}; }
    | container { $$ = (ast_type){.base = $1}; }
    | GENERIC   { $$ = (ast_type){.base = $1}; }
    | TUPLE '(' unsized_parts last_comma ')' {
          $$ = (ast_type){.base = TYPE_TUPLE, .parts = $3.items, .part_count = $3.count};
      }
    ;

unsized_parts
    : unsized                   { START($$, $1); }
    | unsized_parts ',' unsized { PUSH($$, $3); }
    ;

last_comma: %empty | ',' ;

scalar
    : INT  { $$ = TYPE_INT; }
    | REAL { $$ = TYPE_REAL; }
    | COMPLEX
    ;

container
    : VECTOR     { $$ = TYPE_VECTOR; }
    | ROW_VECTOR { $$ = TYPE_ROW_VECTOR; }
    | MATRIX     { $$ = TYPE_MATRIX; }
    | COMPLEX_CONTAINER
    ;

/* Declarations */

declaration
    : layout declarators ';' { $$ = build_declarations(reader, $1, $2); }
    | layout NAME '~' distribution ';' {
          ast_variables one;
          START(one, build_variable(reader, $2, @2));
          $$ = build_declarations(reader, $1, one);
          ast_expression *outcome = build_named(reader, EXPRESSION_VARIABLE, @2, $2, NONE);
          PUSH($$, build_tilde(reader, build_span(@2, @5), outcome, $4));
      }
    | layout NAME '[' expressions ']' {
          $$ = (ast_statements){0};
          syntax_fail_old_array(reader, @1, @2, build_span(@3, @5));
      }
    | column ';' { START($$, STATEMENT(@$, STATEMENT_DECLARE, .variable = $1)); }
    | TABLE NAME '{' columns '}' {
          $$ = $4;
          for (size_t i = 0; i < $$.count; i++)
              $$.items[i]->variable->table = (ast_word){$2, @2};
      }
    ;

columns
    : %empty             { $$ = (ast_statements){0}; }
    | columns column ';' {
          PUSH($$, STATEMENT(build_span(@2, @3), STATEMENT_DECLARE, .variable = $2));
      }
    | columns layout {
          $$ = $1;
          span_fail(reader->job, @2, "a table holds only columns and factors, as in: column real x;");
      }
    ;

declarators
    : declarator                 { START($$, $1); }
    | declarators ',' declarator { PUSH($$, $3); }
    ;

declarator
    : NAME                { $$ = build_variable(reader, $1, @1); }
    | NAME '=' expression { $$ = build_variable(reader, $1, @1); $$->value = $3; }
    ;

layout
    : element_layout
    | ARRAY '[' expressions ']' element_layout { $$ = $5; $$->where = @$; $$->dimensions = $3; }
    ;

element_layout
    : scalar bounds                         { $$ = build_sized(reader, $2, @$, $1, NONE); }
    | container bounds '[' expressions ']'  { $$ = build_sized(reader, $2, @$, $1, $4); }
    | STRUCTURED '[' expressions ']'        { $$ = build_structured(reader, @$, $1, $3); }
    | TUPLE '(' part_layouts last_comma ')' { $$ = build_sized(reader, $3, @$, TYPE_TUPLE, NONE); }
    ;

part_layouts
    : layout                  { $$ = JOB_NEW(reader->job, ast_layout); PUSH($$->parts, $1); }
    | part_layouts ',' layout { PUSH($$->parts, $3); }
    ;

bounds
    : %empty             { $$ = JOB_NEW(reader->job, ast_layout); }
    | '<' bound_list '>' { $$ = $2; }
    ;

bound_list
    : NAME '=' arithmetic { $$ = JOB_NEW(reader->job, ast_layout); build_bound(reader, $$, @1, $3); }
    | bound_list ',' NAME '=' arithmetic { build_bound(reader, $$, @3, $5); }
    ;

column
    : column_head
    | column NAME strings       { build_clause(reader, $$, @2, (ast_word){0}, $3); }
    | column NAME NAME          { build_clause(reader, $$, @2, (ast_word){$3, @3}, (ast_strings){0}); }
    | column IN NAME            { build_clause(reader, $$, @2, (ast_word){$3, @3}, (ast_strings){0}); }
    | column IN '{' strings '}' { build_clause(reader, $$, @2, (ast_word){0}, $4); }
    ;

column_head
    : COLUMN scalar bounds NAME { $$ = build_column(reader, COLUMN_NUMBER, $2, $3, @4); }
    | COLUMN MATRIX bounds NAME { $$ = build_column(reader, COLUMN_MATRIX, TYPE_MATRIX, $3, @4); }
    | COLUMN DATE NAME          { $$ = build_column(reader, COLUMN_DATE, TYPE_INT, NULL, @3); }
    | FACTOR NAME               { $$ = build_column(reader, COLUMN_FACTOR, TYPE_INT, NULL, @2); }
    ;

strings
    : STRING             { START($$, $1); }
    | strings ',' STRING { PUSH($$, $3); }
    ;

/* Statements */

braced
    : '{' '}'            { $$ = (ast_statements){0}; }
    | '{' statements '}' { $$ = $2; }
    ;

statements
    : statement { START($$, $1); }
    | declaration
    | statements statement { PUSH($$, $2); }
    | statements declaration {
          for (size_t i = 0; i < $2.count; i++)
              PUSH($$, $2.items[i]);
      }
    ;

statement
    : ';'                       { $$ = STATEMENT(@$, STATEMENT_BLOCK); }
    | braced                    { $$ = STATEMENT(@$, STATEMENT_BLOCK, .statements = $1); }
    | PROFILE '(' STRING ')' braced { $$ = STATEMENT(@$, STATEMENT_BLOCK, .statements = $5); }
    | expression ';'            { $$ = STATEMENT(@$, STATEMENT_CALL, .value = $1); }
    | expression '=' expression ';' {
          $$ = STATEMENT(@$, STATEMENT_ASSIGN, .target = $1, .value = $3, .operation = OPERATOR_NONE);
      }
    | expression COMPOUND expression ';' {
          $$ = STATEMENT(@$, STATEMENT_ASSIGN, .target = $1, .value = $3, .operation = $2);
      }
    | expression '~' distribution ';' { $$ = build_tilde(reader, @$, $1, $3); }
    | BREAK ';'                 { $$ = STATEMENT(@$, STATEMENT_BREAK); }
    | CONTINUE ';'              { $$ = STATEMENT(@$, STATEMENT_CONTINUE); }
    | RETURN optional ';'       { $$ = STATEMENT(@$, STATEMENT_RETURN, .value = $2); }
    | IF '(' expression ')' body %prec THEN {
          $$ = STATEMENT(@$, STATEMENT_IF, .value = $3, .body = $5);
      }
    | IF '(' expression ')' body ELSE body {
          $$ = STATEMENT(@$, STATEMENT_IF, .value = $3, .body = $5, .otherwise = $7);
      }
    | WHILE '(' expression ')' body {
          $$ = STATEMENT(@$, STATEMENT_WHILE, .value = $3, .body = $5);
      }
    | FOR '(' NAME IN expression ':' expression ')' body {
          $$ = STATEMENT(@$, STATEMENT_FOR, .variable = build_variable(reader, $3, @3),
                         .value = $5, .last = $7, .body = $9);
      }
    | FOR '(' NAME IN expression ')' body {
          $$ = STATEMENT(@$, STATEMENT_FOREACH, .variable = build_variable(reader, $3, @3),
                         .value = $5, .body = $7);
      }
    ;

body
    : statement
    | declaration { $$ = STATEMENT(@$, STATEMENT_BLOCK, .statements = $1); }
    ;

distribution
    : call { $$ = JOB_NEW(reader->job, ast_tilde); $$->call = $1; }
    | call TRUNCATE '[' optional ',' optional ']' {
          $$ = JOB_NEW(reader->job, ast_tilde);
          *$$ = (ast_tilde){.call = $1, .lower = $4, .upper = $6};
      }
    ;

/* Expressions. Arithmetic stands apart because a bound, which ends at a >, holds nothing looser. */

expression
    : arithmetic
    | expression '?' expression ':' expression {
          ast_expressions sides = build_list(reader, $3, build_list(reader, $5, NONE));
          $$ = build_node(reader, EXPRESSION_CHOICE, @$, build_list(reader, $1, sides));
      }
    | expression OR expression       { $$ = OPERATE(OPERATOR_OR, @$, $1, $3); }
    | expression AND expression      { $$ = OPERATE(OPERATOR_AND, @$, $1, $3); }
    | expression EQUALITY expression { $$ = OPERATE($2, @$, $1, $3); }
    | expression ORDER expression    { $$ = OPERATE($2, @$, $1, $3); }
    | expression '<' expression      { $$ = OPERATE(OPERATOR_LESS, @$, $1, $3); }
    | expression '>' expression      { $$ = OPERATE(OPERATOR_GREATER, @$, $1, $3); }
    ;

arithmetic
    : primary
    | arithmetic '+' arithmetic      { $$ = OPERATE(OPERATOR_ADD, @$, $1, $3); }
    | arithmetic '-' arithmetic      { $$ = OPERATE(OPERATOR_SUBTRACT, @$, $1, $3); }
    | arithmetic PRODUCT arithmetic  { $$ = OPERATE($2, @$, $1, $3); }
    | arithmetic DIVISION arithmetic { $$ = OPERATE($2, @$, $1, $3); }
    | arithmetic POWER arithmetic    { $$ = OPERATE($2, @$, $1, $3); }
    | '-' arithmetic %prec PREFIX    { $$ = OPERATE(OPERATOR_NEGATE, @$, $2, NULL); }
    | '+' arithmetic %prec PREFIX    { $$ = OPERATE(OPERATOR_PLUS, @$, $2, NULL); }
    | '!' arithmetic %prec PREFIX    { $$ = OPERATE(OPERATOR_NOT, @$, $2, NULL); }
    ;

primary
    : INTEGER
    | NUMBER
    | DOT_NUMBER
    | call
    | STRING                  { $$ = build_named(reader, EXPRESSION_STRING, @$, $1, NONE); }
    | NAME                    { $$ = build_named(reader, EXPRESSION_VARIABLE, @$, $1, NONE); }
    | '(' expression ')'      { $$ = $2; $$->where = @$; }
    | '(' expression ',' arguments ')' {
          $$ = build_node(reader, EXPRESSION_TUPLE, @$, build_list(reader, $2, $4));
      }
    | '{' expressions '}'     { $$ = build_node(reader, EXPRESSION_ARRAY, @$, $2); }
    | '[' arguments ']'       { $$ = build_node(reader, EXPRESSION_ROW, @$, $2); }
    | primary '[' indices ']' { $$ = build_index(reader, @$, $1, $3); }
    | primary DOT_NUMBER      { $$ = build_part(reader, @$, $1, @2); }
    | primary '\''            { $$ = OPERATE(OPERATOR_TRANSPOSE, @$, $1, NULL); }
    ;

call
    : NAME '(' arguments ')' { $$ = build_named(reader, EXPRESSION_CALL, @$, $1, $3); }
    | NAME '(' expression '|' arguments ')' {
          $$ = build_named(reader, EXPRESSION_CALL, @$, $1, build_list(reader, $3, $5));
          $$->has_bar = true;
      }
    ;

arguments
    : %empty { $$ = NONE; }
    | expressions
    ;

expressions
    : expression                 { START($$, $1); }
    | expressions ',' expression { PUSH($$, $3); }
    ;

optional
    : %empty { $$ = NULL; }
    | expression
    ;

indices
    : index             { START($$, $1); }
    | indices ',' index { PUSH($$, $3); }
    ;

index
    : %empty                { $$ = (ast_index){INDEX_RANGE, NULL, NULL}; }
    | expression            { $$ = (ast_index){INDEX_SINGLE, $1, NULL}; }
    | optional ':' optional { $$ = (ast_index){INDEX_RANGE, $1, $3}; }
    ;

%%

static int yyreport_syntax_error(const yypcontext_t *context, reader *reader) {
    yysymbol_kind_t symbols[YYNTOKENS];
    bool expects[YYNTOKENS] = {0};
    int count = yypcontext_expected_tokens(context, symbols, YYNTOKENS);
    for (int i = 0; i < count; i++)
        expects[symbols[i]] = true;
    expectation expected = {.name = expects[YYSYMBOL_NAME], .value = expects[YYSYMBOL_INTEGER],
                            .type = expects[YYSYMBOL_REAL], .string = expects[YYSYMBOL_STRING],
                            .in = expects[YYSYMBOL_IN]};
    char *next = expected.punctuation;
    for (const char *mark = ";,()[]{}>:="; *mark; mark++)
        if (expects[YYTRANSLATE((int)*mark)])
            *next++ = *mark;
    syntax_fail(reader, &expected);
}
