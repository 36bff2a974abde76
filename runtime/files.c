#include "runtime/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { COPIED_BYTES = 1 << 26, OPEN_FOLDERS = 16, WALK_FLAGS = FTW_DEPTH | FTW_PHYS | FTW_MOUNT };

void files_sync(const char *path) {
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return;
    (void)fsync(file);
    close(file);
}

static int sync_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)walk;
    if (type != FTW_SL)
        files_sync(path);
    return 0;
}

void files_sync_tree(const char *path) {
    nftw(path, sync_entry, OPEN_FOLDERS, WALK_FLAGS);
}

int files_copy(int from, int to) {
    off_t offset = 0;
    for (ssize_t moved; (moved = sendfile(to, from, &offset, COPIED_BYTES));)
        if (moved < 0 && errno != EINTR)
            return errno;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int files_remove_tree(const char *path) {
    if (remove(path) == 0 || errno == ENOENT)
        return 0;
    return nftw(path, remove_entry, OPEN_FOLDERS, WALK_FLAGS) == 0 ? 0 : errno;
}
