#include "api/export.h"

void export_netcdf(exporting *export) {
    output_file_fail(export->file, "NetCDF is not supported");
}
