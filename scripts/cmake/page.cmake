# Every page holds its own style sheets.
embed_file(summary_css runtime/page/summary.css)
embed_file(page_css runtime/page/page.css)
