// Has the headers that follow take it that no sanitizer is on.

#pragma GCC system_header

#undef __SANITIZE_ADDRESS__
#undef __has_feature
