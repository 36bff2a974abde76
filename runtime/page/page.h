/* An HTML page that holds no script and loads nothing. Every string that these functions take is
 * plain text, unless it is called markup. */
#pragma once

#include "base/text.h"
#include "runtime/verdict/verdict.h"

typedef struct {
    job *job;
    text body;
    text contents; /* Links to the sections. */
    text omissions, late_cautions;
    size_t lead_length; /* Of the body that comes before the first section. */
} page;

/* Longer text is cut, so that no input can make a page large. */
enum { PAGE_LABEL_LENGTH = 60, PAGE_SENTENCE_LENGTH = 1000, PAGE_LISTING_LENGTH = 60000 };

/* Markup that shows the text. Past so many characters, the middle gives way to an ellipsis. */
const char *page_escaped(job *job, const char *characters, size_t most);

/* The first line of a reason, with a full stop. */
const char *page_sentence(job *job, const char *reason);

void page_markup(page *page, const char *format, ...) PRINTF_LIKE(2, 3);
/* A paragraph, of a class in the style sheets. */
void page_paragraph(page *page, const char *class, const char *format, ...) PRINTF_LIKE(3, 4);
void page_listing(page *page, const char *characters);

/* Its line, its problems and its cautions. */
void page_verdict(page *page, verdict verdict);
/* Puts a caution before the first section, though that has been written. */
void page_lead_with(page *page, problem caution);

/* The rows are the caller's markup. */
void page_begin_table(page *page, const char *const *headings, size_t count);
void page_end_table(page *page);

/* Starts a section with its heading and advice on how to read it. */
void page_section(page *page, const char *id, const char *heading, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Lists a section at the end of the page as left out. */
void page_omit(page *page, const char *heading, const char *reason);

typedef struct {
    const char *class, *meaning; /* The class is that of the marks. */
} page_key;

/* Starts a grid of plots, of the class "small", "wide" or "large", under a legend of any number of
 * keys. */
void page_begin_plots(page *page, const char *class, const page_key *keys, size_t key_count);
void page_end_plots(page *page);

/* The whole document. */
const char *page_finish(page *page, const char *title);
/* The body alone, as one element that carries the styles of verdicts and tables. */
const char *page_finish_fragment(const page *page);
