#pragma once

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <cairo.h>

#include "io/recordings/late_library.hpp"

// Cairo, loaded when it is first used. Include this in place of <cairo.h>. A name that is not listed here fails to
// link.
namespace dechirp {

inline constinit LateLibrary cairo_library(DECHIRP_CAIRO_SONAME, "Cairo");

DECHIRP_LATE(cairo_library, cairo_clip);
DECHIRP_LATE(cairo_library, cairo_create);
DECHIRP_LATE(cairo_library, cairo_destroy);
DECHIRP_LATE(cairo_library, cairo_fill);
DECHIRP_LATE(cairo_library, cairo_image_surface_create);
DECHIRP_LATE(cairo_library, cairo_image_surface_create_for_data);
DECHIRP_LATE(cairo_library, cairo_line_to);
DECHIRP_LATE(cairo_library, cairo_move_to);
DECHIRP_LATE(cairo_library, cairo_paint);
DECHIRP_LATE(cairo_library, cairo_pdf_surface_create);
DECHIRP_LATE(cairo_library, cairo_rectangle);
DECHIRP_LATE(cairo_library, cairo_restore);
DECHIRP_LATE(cairo_library, cairo_rotate);
DECHIRP_LATE(cairo_library, cairo_save);
DECHIRP_LATE(cairo_library, cairo_scale);
DECHIRP_LATE(cairo_library, cairo_set_dash);
DECHIRP_LATE(cairo_library, cairo_set_font_size);
DECHIRP_LATE(cairo_library, cairo_set_line_width);
DECHIRP_LATE(cairo_library, cairo_set_source_rgba);
DECHIRP_LATE(cairo_library, cairo_set_source_surface);
DECHIRP_LATE(cairo_library, cairo_show_text);
DECHIRP_LATE(cairo_library, cairo_stroke);
DECHIRP_LATE(cairo_library, cairo_surface_destroy);
DECHIRP_LATE(cairo_library, cairo_surface_finish);
DECHIRP_LATE(cairo_library, cairo_surface_status);
DECHIRP_LATE(cairo_library, cairo_surface_write_to_png);
DECHIRP_LATE(cairo_library, cairo_svg_surface_create);
DECHIRP_LATE(cairo_library, cairo_text_extents);
DECHIRP_LATE(cairo_library, cairo_translate);

}  // namespace dechirp
