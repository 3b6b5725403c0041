/* Preloaded into an unmodified program, this puts the emulator where the kernel would be.
 *
 * SHIM_ROOT is a folder. Paths below /sys are looked up in it, and the device is its socket
 * `device`. Each ioctl goes there as the request and the bytes; the answer is the result
 * or minus an errno, and the bytes.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/ioctl.h>
#include <linux/isst_if.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define MOVED(path) moved(path, (char[PATH_MAX]){0})

static const char *moved(const char *path, char *buffer) {
    if (strncmp(path, "/sys/", 5) && strncmp(path, "/var/run/isst", 13)) return path;
    snprintf(buffer, PATH_MAX, "%s%s", getenv("SHIM_ROOT"), path);
    return buffer;
}

static int open_device(void) {
    struct sockaddr_un address = {AF_UNIX, ""};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/device", getenv("SHIM_ROOT"));
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0) return fd;
    close(fd);
    errno = ENOENT;
    return -1;
}

#define OPEN(name)                                                        \
    int name(const char *path, int flags, ...) {                          \
        va_list rest;                                                     \
        va_start(rest, flags);                                            \
        int mode = va_arg(rest, int);                                     \
        va_end(rest);                                                     \
        if (!strcmp(path, "/dev/isst_interface")) return open_device();   \
        return REAL(name)(MOVED(path), flags, mode);                      \
    }
OPEN(open)
OPEN(open64)

FILE *fopen(const char *path, const char *mode) {
    if (!strcmp(path, "/dev/isst_interface")) return fdopen(open_device(), mode);
    return REAL(fopen)(MOVED(path), mode);
}

DIR *opendir(const char *path) { return REAL(opendir)(MOVED(path)); }
int mkdir(const char *path, mode_t mode) { return REAL(mkdir)(MOVED(path), mode); }
int unlink(const char *path) { return REAL(unlink)(MOVED(path)); }
uid_t geteuid(void) { return 0; }

#define BATCH(type, count, entries) \
    (offsetof(struct type, entries) + ((struct type *)data)->count * sizeof(((struct type *)0)->entries[0]))

/* How much the kernel would copy, by its own header. */
static uint32_t size_of(uint32_t request, void *data) {
    switch (request) {
    case ISST_IF_GET_PLATFORM_INFO: return sizeof(struct isst_if_platform_info);
    case ISST_IF_GET_PHY_ID: return BATCH(isst_if_cpu_maps, cmd_count, cpu_map);
    case ISST_IF_IO_CMD: return BATCH(isst_if_io_regs, req_count, io_reg);
    case ISST_IF_MBOX_COMMAND: return BATCH(isst_if_mbox_cmds, cmd_count, mbox_cmd);
    case ISST_IF_MSR_COMMAND: return BATCH(isst_if_msr_cmds, cmd_count, msr_cmd);
    case ISST_IF_COUNT_TPMI_INSTANCES: return sizeof(struct isst_tpmi_instance_count);
    case ISST_IF_CORE_POWER_STATE: return sizeof(struct isst_core_power);
    case ISST_IF_CLOS_PARAM: return sizeof(struct isst_clos_param);
    case ISST_IF_CLOS_ASSOC: return BATCH(isst_if_clos_assoc_cmds, cmd_count, assoc_info);
    case ISST_IF_PERF_LEVELS: return sizeof(struct isst_perf_level_info);
    case ISST_IF_PERF_SET_FEATURE: return sizeof(struct isst_perf_feature_control);
    case ISST_IF_GET_PERF_LEVEL_INFO: return sizeof(struct isst_perf_level_data_info);
    case ISST_IF_GET_PERF_LEVEL_CPU_MASK:
    case ISST_IF_GET_BASE_FREQ_CPU_MASK: return sizeof(struct isst_perf_level_cpu_mask);
    case ISST_IF_GET_BASE_FREQ_INFO: return sizeof(struct isst_base_freq_info);
    case ISST_IF_GET_TURBO_FREQ_INFO: return sizeof(struct isst_turbo_freq_info);
    default: return 0;
    }
}

int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *data = va_arg(rest, void *);
    va_end(rest);
    if ((request >> 8 & 0xFF) != ISST_IF_MAGIC) return REAL(ioctl)(fd, request, data);

    int64_t head = request;
    struct iovec parts[] = {{&head, sizeof head}, {data, size_of(request, data)}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    if (sendmsg(fd, &message, 0) < 0) return -1;
    while (recvmsg(fd, &message, 0) < 0)
        if (errno != EINTR) return -1;
    if (head >= 0) return head;
    errno = -head;
    return -1;
}
