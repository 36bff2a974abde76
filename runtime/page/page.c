#include "runtime/page/page.h"

#include "base/printable.h"

#include <string.h>

static const char styles_summary[] = {
#include "summary_css.inc"
    0};
static const char styles_page[] = {
#include "page_css.inc"
    0};

/* A content security policy, so that even unescaped markup could not run or load anything. */
#define POLICY                                                                                     \
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "              \
    "form-action 'none'"

static bool starts_character(char byte) {
    return (byte & 0xC0) != 0x80;
}

static const char *shortened(job *job, const char *line, size_t most) {
    size_t count = 0, head = 0, tail = 0;
    for (const char *byte = line; *byte; byte++)
        count += starts_character(*byte);
    if (count <= most)
        return line;
    for (size_t i = 0, seen = 0; line[i]; i++) {
        if (!starts_character(line[i]))
            continue;
        head = seen == most - most / 3 - 1 ? i : head;
        tail = seen++ == count - most / 3 ? i : tail;
    }
    return job_format(job, "%.*s…%s", (int)head, line, line + tail);
}

const char *page_escaped(job *job, const char *characters, size_t most) {
    static const char special[] = "&<>\"";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    const char *rest = shortened(job, printable_lines(job, characters), most);
    text out = {0};
    for (size_t length; rest[length = strcspn(rest, special)]; rest += length + 1)
        text_append(job, &out, "%.*s%s", (int)length, rest,
                    entities[strchr(special, rest[length]) - special]);
    return out.length ? job_format(job, "%s%s", out.characters, rest) : rest;
}

const char *page_sentence(job *job, const char *reason) {
    size_t length = strcspn(reason, "\n");
    return job_format(job, "%.*s%s", (int)length, reason,
                      length && strchr(".?", reason[length - 1]) ? "" : ".");
}

void page_markup(page *page, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_append_list(page->job, &page->body, format, arguments);
    va_end(arguments);
}

void page_paragraph(page *page, const char *class, const char *format, ...) {
    const char *sentence;
    TEXT_FORMAT_ARGUMENTS(page->job, sentence, format);
    page_markup(page, "<p class=\"%s\">%s</p>\n", class,
                page_escaped(page->job, sentence, PAGE_SENTENCE_LENGTH));
}

void page_listing(page *page, const char *characters) {
    char *lines = job_string(page->job, characters, strlen(characters)), *end = lines;
    for (const char *next = lines; *next; next++)
        if (next[0] != '\r' || next[1] != '\n')
            *end++ = *next;
    *end = '\0';
    page_markup(page, "<pre>\n%s</pre>\n", page_escaped(page->job, lines, PAGE_LISTING_LENGTH));
    if (end - lines > PAGE_LISTING_LENGTH)
        page_paragraph(page, "note", "The middle of this long text is left out.");
}

void page_begin_table(page *page, const char *const *headings, size_t count) {
    page_markup(page, "<div class=\"scroll\"><table>\n<thead><tr>");
    for (size_t c = 0; c < count; c++)
        page_markup(page, "<th>%s</th>", page_escaped(page->job, headings[c], PAGE_LABEL_LENGTH));
    page_markup(page, "</tr></thead>\n<tbody>\n");
}

void page_end_table(page *page) {
    page_markup(page, "</tbody>\n</table></div>\n");
}

static void write_heading(page *page, const char *id, const char *heading) {
    if (page->contents.length == 0)
        page->lead_length = page->body.length;
    heading = page_escaped(page->job, heading, PAGE_LABEL_LENGTH);
    text_append(page->job, &page->contents, "<a href=\"#%s\">%s</a>\n", id, heading);
    page_markup(page, "<h2 id=\"%s\">%s</h2>\n", id, heading);
}

void page_section(page *page, const char *id, const char *heading, const char *format, ...) {
    const char *guide;
    TEXT_FORMAT_ARGUMENTS(page->job, guide, format);
    write_heading(page, id, heading);
    page_paragraph(page, "guide", "%s", guide);
}

void page_omit(page *page, const char *heading, const char *reason) {
    job *job = page->job;
    text_append(job, &page->omissions, "<li><b>%s:</b> %s</li>\n",
                page_escaped(job, heading, PAGE_LABEL_LENGTH),
                page_escaped(job, page_sentence(job, reason), PAGE_SENTENCE_LENGTH));
}

static const char *swatch(const char *class) {
    if (strncmp(class, "dots", strlen("dots")) == 0)
        return "M14 6h0";
    if (strncmp(class, "crosses", strlen("crosses")) == 0)
        return "M11 3l6 6m0-6l-6 6";
    return strncmp(class, "area", strlen("area")) == 0 ? "M4 1h20v10H4z" : "M1 6h26";
}

void page_begin_plots(page *page, const char *class, const page_key *keys, size_t key_count) {
    for (size_t k = 0; k < key_count; k++)
        page_markup(page,
                    "%s<li><svg viewBox=\"0 0 28 12\" aria-hidden=\"true\"><path class=\"%s\" "
                    "d=\"%s\"/></svg>%s</li>%s",
                    k == 0 ? "<ul class=\"legend\">" : "", keys[k].class, swatch(keys[k].class),
                    page_escaped(page->job, keys[k].meaning, PAGE_LABEL_LENGTH),
                    k + 1 == key_count ? "</ul>\n" : "");
    page_markup(page, "<div class=\"plots %s\">\n", class);
}

void page_end_plots(page *page) {
    page_markup(page, "</div>\n");
}

static void write_problem(job *job, text *out, problem problem, const char *class,
                          const char *lead) {
    text_append(job, out, "<div class=\"%s\"><p><b>%s:</b> %s</p><p><b>Try:</b> %s</p></div>\n",
                class, lead, page_escaped(job, problem.message, PAGE_SENTENCE_LENGTH),
                page_escaped(job, problem.advice, PAGE_SENTENCE_LENGTH));
}

void page_verdict(page *page, verdict verdict) {
    enum { MOST_PROBLEMS = 20 };
    page_paragraph(page, verdict.problems.count ? "verdict untrusted" : "verdict trusted", "%s",
                   verdict.line);
    for (size_t i = 0; i < MIN(verdict.problems.count, MOST_PROBLEMS); i++)
        write_problem(page->job, &page->body, verdict.problems.items[i], "problem", "Problem");
    for (size_t i = 0; i < MIN(verdict.cautions.count, MOST_PROBLEMS); i++)
        write_problem(page->job, &page->body, verdict.cautions.items[i], "caution", "Caution");
}

void page_lead_with(page *page, problem caution) {
    write_problem(page->job, &page->late_cautions, caution, "caution", "Caution");
}

const char *page_finish(page *page, const char *title) {
    if (page->omissions.length) {
        write_heading(page, "left-out", "Left out");
        page_markup(page, "<ul class=\"omissions\">\n%s</ul>\n", page->omissions.characters);
    }
    title = page_escaped(page->job, title, 2 * (size_t)PAGE_LABEL_LENGTH);
    const char *body = text_string(&page->body);
    return job_format(
        page->job,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"" POLICY "\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<link rel=\"icon\" href=\"data:,\">\n<title>%s</title>\n<style>\n%s%s</style>\n</head>\n"
        "<body class=\"mcmcc\">\n<h1>%s</h1>\n%.*s%s<nav>\n%s</nav>\n%s"
        "<footer>Made by mcmcc " MCMCC_VERSION ".</footer>\n</body>\n</html>\n",
        title, styles_summary, styles_page, title, (int)page->lead_length, body,
        text_string(&page->late_cautions), text_string(&page->contents), body + page->lead_length);
}

const char *page_finish_fragment(const page *page) {
    return job_format(page->job, "<div class=\"mcmcc\">\n<style>\n%s</style>\n%s</div>",
                      styles_summary, text_string(&page->body));
}
