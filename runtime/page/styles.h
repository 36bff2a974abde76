/* The text of summary.css and page.css, which cmake/page.cmake embeds. */
#pragma once

extern const unsigned char styles_summary[], styles_page[];
